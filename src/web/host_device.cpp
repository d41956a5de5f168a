#include "web/host_device.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "codegen/gpu_binary.h"
#include "codegen/wgsl.h"
#include "kernel/kernel.h"
#include "runtime/gpu_binary.h"
#include "runtime/word_patch.h"
#include "web/host.h"

namespace sfumato::web {
namespace {

using runtime::binding_bytes;
using runtime::BufferView;

class HostBuffer final : public runtime::Buffer {
 public:
  HostBuffer(uint64_t bytes, uint64_t& total)
      : number_(sfumato_host_create_buffer(binding_bytes(bytes))), bytes_(bytes), total_(total) {
    total_ += bytes_;
  }
  ~HostBuffer() override {
    sfumato_host_destroy_buffer(number_);
    total_ -= bytes_;
  }

  uint32_t number() const { return number_; }
  uint64_t size() const override { return bytes_; }

 private:
  uint32_t number_;
  uint64_t bytes_;
  uint64_t& total_;
};

struct HostKernel final : runtime::LoadedKernel {
  explicit HostKernel(uint32_t number) : pipeline(number) {}

  uint32_t pipeline;
};

struct Range {
  Range(const runtime::Buffer& whole, uint64_t first, uint64_t bytes)
      : buffer(HostDevice::number_of(whole)), offset(static_cast<uint32_t>(first)), size(binding_bytes(bytes)) {}

  uint32_t buffer;
  uint32_t offset;
  uint32_t size;
};

uint32_t create_pipeline(std::span<const std::byte> wgsl, uint32_t buffers, uint32_t argument_words) {
  return sfumato_host_create_pipeline(wgsl.data(), wgsl.size(), buffers, argument_words);
}

}  // namespace

HostDevice::HostDevice(std::string description, target::Target target, uint64_t memory_bytes)
    : description_(std::move(description)),
      target_(std::move(target)),
      memory_bytes_(memory_bytes),
      patch_pipeline_(create_pipeline(std::as_bytes(std::span(runtime::WordPatch::kSource)), 1,
                                      runtime::WordPatch().arguments.size())) {}

uint32_t HostDevice::number_of(const runtime::Buffer& buffer) {
  return static_cast<const HostBuffer&>(buffer).number();
}

uint64_t HostDevice::available_memory() const { return memory_bytes_ - std::min(memory_bytes_, allocated_bytes_); }

std::unique_ptr<runtime::Buffer> HostDevice::allocate(uint64_t bytes) {
  ensure(bytes <= target_.max_buffer_bytes, "a buffer of {} bytes is too large for {}", bytes, target_.name);
  return std::make_unique<HostBuffer>(bytes, allocated_bytes_);
}

std::unique_ptr<runtime::LoadedKernel> HostDevice::load(std::span<const std::byte> binary) {
  const auto [header, code] = runtime::read_gpu_binary(binary);
  const size_t words = runtime::argument_block(0, 0, std::vector<int64_t>(header.arguments)).size();
  return std::make_unique<HostKernel>(create_pipeline(code, header.buffers, words));
}

void HostDevice::upload(std::span<const std::byte> bytes, BufferView to) {
  const runtime::WordUpload parts(bytes, to.offset, target_.buffer_alignment);
  if (!parts.words.empty()) {
    sfumato_host_write_buffer(number_of(*to.buffer), parts.offset, parts.words.data(), parts.words.size());
  }
  for (const runtime::WordPatch& patch : parts.patches) {
    const Range range(*to.buffer, patch.offset, patch.bytes);
    sfumato_host_dispatch(patch_pipeline_, &range, patch.arguments.data(), 1, 1);
  }
}

void HostDevice::launch(const runtime::LoadedKernel& kernel, std::span<const BufferView> buffers,
                        std::span<const int64_t> arguments, runtime::TaskRange tasks) {
  if (tasks.count == 0) return;
  std::vector<Range> ranges;
  ranges.reserve(buffers.size());
  for (const BufferView& view : buffers) ranges.emplace_back(*view.buffer, view.offset, view.size);
  const runtime::Grid grid(tasks.count);
  sfumato_host_dispatch(static_cast<const HostKernel&>(kernel).pipeline, ranges.data(),
                        runtime::argument_block(tasks.first, tasks.count, arguments).data(), grid.width, grid.height);
}

void HostDevice::download(BufferView from, std::span<std::byte> to) {
  if (!to.empty()) sfumato_host_read_buffer(number_of(*from.buffer), from.offset, to.data(), to.size());
}

void HostDevice::submit() { sfumato_host_submit(); }

bool HostDevice::wants_more() { return sfumato_host_is_within(1); }

bool HostDevice::idle() {
  submit();
  return sfumato_host_is_within(0);
}

std::vector<kernel::Binary> HostDevice::build(std::span<const kernel::Kernel> kernels) {
  std::vector<kernel::Binary> binaries;
  binaries.reserve(kernels.size());
  for (const kernel::Kernel& kernel : kernels) {
    kernel::Binary& binary = binaries_[fingerprint(kernel)];
    if (binary.empty()) {
      const std::string source = codegen::write_wgsl(kernel);
      binary = codegen::gpu_binary(kernel, std::as_bytes(std::span(source)));
      load(binary);
    }
    binaries.push_back(binary);
  }
  return binaries;
}

}  // namespace sfumato::web
