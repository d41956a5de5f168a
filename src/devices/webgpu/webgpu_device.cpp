#include "devices/webgpu/webgpu_device.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/shape.h"
#include "devices/webgpu/connection.h"
#include "devices/webgpu/pipelines.h"
#include "devices/webgpu/stream.h"
#include "os/memory.h"
#include "runtime/word_patch.h"

namespace sfumato::devices::webgpu {
namespace {

using runtime::BufferView;

/// What a device shares with its buffers, which may outlive it.
struct Shared {
  Shared(const Api& api, WGPUAdapter adapter, const std::string& name, const target::Target& target)
      : connection(api, adapter, name, target::webgpu_needs(target)) {}

  /// Held through each call.
  std::mutex mutex;
  Connection connection;
  Pipelines pipelines{connection};
  Stream stream{connection};
  std::atomic<uint64_t> allocated_bytes = 0;
};

class WebGpuBuffer final : public runtime::Buffer {
 public:
  WebGpuBuffer(std::shared_ptr<Shared> shared, Owned<WGPUBuffer> handle, uint64_t bytes)
      : shared_(std::move(shared)), handle_(std::move(handle)), bytes_(bytes) {
    shared_->allocated_bytes += bytes_;
  }
  ~WebGpuBuffer() override {
    const std::lock_guard lock(shared_->mutex);
    shared_->stream.forget(handle_);
    shared_->allocated_bytes -= bytes_;
  }

  uint64_t size() const override { return bytes_; }

  /// A view's buffer, given that `bytes` of the view will be used.
  static WGPUBuffer behind(const BufferView& view, uint64_t bytes) {
    ensure(bytes <= view.size && view.offset + view.size <= view.buffer->size(),
           "{} bytes do not fit a view of {} at {} in a buffer of {}", bytes, view.size, view.offset,
           view.buffer->size());
    return static_cast<WebGpuBuffer*>(view.buffer)->handle_;
  }

 private:
  std::shared_ptr<Shared> shared_;
  Owned<WGPUBuffer> handle_;
  uint64_t bytes_;
};

struct WebGpuKernel final : runtime::LoadedKernel {
  explicit WebGpuKernel(Pipeline& made) : pipeline(made) {}

  Pipeline& pipeline;
};

Range binding(WGPUBuffer buffer, uint64_t offset, uint64_t bytes) {
  return {buffer, offset, runtime::binding_bytes(bytes)};
}

class WebGpuDevice final : public runtime::Device {
 public:
  WebGpuDevice(const Api& api, WGPUAdapter adapter, const Gpu& gpu, target::Target target)
      : target_(std::move(target)),
        name_(gpu.name),
        memory_bytes_(gpu.memory_bytes),
        uses_host_memory_(gpu.kind != Gpu::Kind::Discrete),
        shared_(std::make_shared<Shared>(api, adapter, name_, target_)) {}

  std::string description() const override {
    return fmt::format("{} (WebGPU{}{})", name_, target_.stores_halves ? ", f16" : "",
                       target_.subgroup_size > 1 ? ", subgroups" : "");
  }
  const target::Target& target() const override { return target_; }
  uint64_t available_memory() const override {
    // Nothing tells what other programs hold of a card, so an eighth is left to them.
    const uint64_t ours = uses_host_memory_ ? memory_bytes_ : memory_bytes_ - memory_bytes_ / 8;
    const uint64_t left = ours - std::min<uint64_t>(ours, shared_->allocated_bytes);
    return uses_host_memory_ ? std::min(left, os::available_memory()) : left;
  }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    ensure(bytes <= target_.max_buffer_bytes, "a buffer of {} bytes is too large for {}", bytes, target_.name);
    constexpr WGPUBufferUsage kUsage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
    const uint64_t room = std::max<uint64_t>(bytes, 1);
    const std::lock_guard lock(shared_->mutex);
    Owned<WGPUBuffer> handle = connection().try_create_buffer(room, kUsage);
    if (handle == nullptr) {
      // Unfinished work may be all that still holds some memory.
      stream().submit();
      while (!connection().is_within(0)) continue;
      handle = connection().create_buffer(room, kUsage);
    }
    return std::make_unique<WebGpuBuffer>(shared_, std::move(handle), bytes);
  }

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    const auto [header, code] = runtime::read_gpu_binary(binary);
    const int64_t argument_bytes = (2 + int64_t{header.arguments}) * int64_t{sizeof(int32_t)};
    const Signature signature{header.buffers, static_cast<uint32_t>(round_up(argument_bytes, kArgumentAlignment))};
    const std::string_view source(reinterpret_cast<const char*>(code.data()), code.size());
    const std::lock_guard lock(shared_->mutex);
    return std::make_unique<WebGpuKernel>(shared_->pipelines.add(source, signature));
  }

  void upload(std::span<const std::byte> bytes, BufferView to) override {
    WGPUBuffer buffer = WebGpuBuffer::behind(to, bytes.size());
    const runtime::WordUpload parts(bytes, to.offset, target_.buffer_alignment);
    const std::lock_guard lock(shared_->mutex);
    stream().write(parts.words, buffer, parts.offset);
    for (const runtime::WordPatch& patch : parts.patches) {
      dispatch(shared_->pipelines.add(runtime::WordPatch::kSource, {1, kArgumentAlignment}),
               {binding(buffer, patch.offset, patch.bytes)}, patch.arguments, 1);
    }
  }

  void launch(const runtime::LoadedKernel& kernel, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    if (tasks.count == 0) return;
    std::vector<Range> ranges;
    ranges.reserve(buffers.size() + 1);
    for (const BufferView& view : buffers) {
      ranges.push_back(binding(WebGpuBuffer::behind(view, view.size), view.offset, view.size));
    }
    const std::lock_guard lock(shared_->mutex);
    dispatch(static_cast<const WebGpuKernel&>(kernel).pipeline, std::move(ranges),
             runtime::argument_block(tasks.first, tasks.count, arguments), tasks.count);
  }

  void download(BufferView from, std::span<std::byte> to) override {
    if (to.empty()) return;
    const std::lock_guard lock(shared_->mutex);
    stream().read(WebGpuBuffer::behind(from, to.size()), from.offset, to);
  }

  void submit() override {
    const std::lock_guard lock(shared_->mutex);
    stream().submit();
  }
  bool wants_more() override {
    const std::lock_guard lock(shared_->mutex);
    return connection().is_within(1);
  }
  bool idle() override {
    const std::lock_guard lock(shared_->mutex);
    stream().submit();
    if (!connection().is_within(0)) return false;
    stream().deliver();
    return true;
  }

 private:
  Connection& connection() { return shared_->connection; }
  Stream& stream() { return shared_->stream; }

  void dispatch(Pipeline& pipeline, std::vector<Range> buffers, std::span<const int32_t> arguments, int64_t tasks) {
    shared_->pipelines.complete(pipeline);
    stream().dispatch(pipeline, std::move(buffers), arguments, runtime::Grid(tasks));
  }

  const target::Target target_;
  const std::string name_;
  const uint64_t memory_bytes_;
  const bool uses_host_memory_;
  const std::shared_ptr<Shared> shared_;
};

}  // namespace

std::unique_ptr<runtime::Device> open_device(const Api& api, WGPUAdapter adapter, const Gpu& gpu,
                                             const target::Target& target) {
  return std::make_unique<WebGpuDevice>(api, adapter, gpu, target);
}

}  // namespace sfumato::devices::webgpu
