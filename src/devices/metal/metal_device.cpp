#include "devices/metal/metal_device.h"

#include <algorithm>
#include <mutex>

#include "base/byte_count.h"
#include "base/error.h"
#include "base/shape.h"
#include "devices/metal/command_stream.h"
#include "devices/metal/pipeline_cache.h"

namespace sfumato::devices::metal {
namespace {

using runtime::BufferView;

/// MTLResourceOptions.
enum class Storage : NSUInteger { Shared = 0, Private = 2 << 4 };

struct MTLSize {
  NSUInteger width;
  NSUInteger height = 1;
  NSUInteger depth = 1;
};

/// On macOS a blit moves only whole words.
constexpr uint64_t kWordBytes = 4;
constexpr uint64_t kMostStagedBytes = 16 << 20;
constexpr std::chrono::milliseconds kPatience{4};

std::byte* contents_of(const Object& shared_buffer) { return shared_buffer.send<std::byte*>("contents"); }

struct MetalBuffer final : runtime::Buffer {
  MetalBuffer(Object made, uint64_t length, Storage storage)
      : object(std::move(made)), bytes(length), mapped(storage == Storage::Shared ? contents_of(object) : nullptr) {}
  uint64_t size() const override { return bytes; }

  /// Given that `used` bytes of the view will be.
  static MetalBuffer& of(const BufferView& view, uint64_t used) {
    ensure(used <= view.size && view.offset + view.size <= view.buffer->size(),
           "{} bytes do not fit a view of {} at {} in a buffer of {}", used, view.size, view.offset,
           view.buffer->size());
    return static_cast<MetalBuffer&>(*view.buffer);
  }

  const Object object;
  const uint64_t bytes;
  /// Null if the processor cannot reach it.
  std::byte* const mapped;
  /// The latest batch that reads or writes it.
  uint64_t last_batch = 0;
};

struct MetalKernel final : runtime::LoadedKernel {
  runtime::GpuBinaryHeader header;
  std::shared_future<Object> pipeline;
};

/// The whole words that cover some bytes of a buffer.
struct Words {
  Words(uint64_t first, uint64_t count)
      : lead(first % kWordBytes), offset(first - lead), bytes(round_up(lead + count, kWordBytes)) {}

  uint64_t lead;
  uint64_t offset;
  uint64_t bytes;
};

/// With unified memory the processor reads and writes buffers in place, whenever that cannot overtake a command. Every
/// other transfer takes its turn in the stream, through a staging buffer.
class MetalDevice final : public runtime::Device {
 public:
  MetalDevice(const Object& device, target::Target target)
      : device_(device),
        target_(std::move(target)),
        // A discrete GPU would reach shared memory only over its bus.
        storage_(device.send<bool>("hasUnifiedMemory") ? Storage::Shared : Storage::Private),
        pipelines_(device, target_.subgroup_size),
        stream_(device) {}

  std::string description() const override { return device_.text("name") + " (Metal)"; }
  const target::Target& target() const override { return target_; }
  uint64_t available_memory() const override {
    const auto limit = device_.send<uint64_t>("recommendedMaxWorkingSetSize");
    return limit - std::min(limit, device_.send<NSUInteger>("currentAllocatedSize"));
  }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    const std::scoped_lock lock(mutex_);
    if (bytes > available_memory()) stream_.finish();  // Batches hold on to buffers that have been freed.
    // Metal would grant more than it recommends, and then swap or fail a batch.
    if (bytes > available_memory()) fail_to_allocate(bytes);
    return std::make_unique<MetalBuffer>(new_buffer(round_up(std::max<uint64_t>(bytes, 1), kWordBytes), storage_),
                                         bytes, storage_);
  }

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> bytes) override {
    const runtime::GpuBinary binary = runtime::read_gpu_binary(bytes);
    auto kernel = std::make_unique<MetalKernel>();
    kernel->header = binary.header;
    const std::scoped_lock lock(mutex_);
    kernel->pipeline = pipelines_.compile(binary);
    return kernel;
  }

  void upload(std::span<const std::byte> bytes, BufferView to) override {
    MetalBuffer& buffer = MetalBuffer::of(to, bytes.size());
    std::unique_lock lock(mutex_);
    if (buffer.mapped && stream_.has_finished(buffer.last_batch)) {
      lock.unlock();
      std::ranges::copy(bytes, buffer.mapped + to.offset);
      return;
    }
    for (uint64_t done = 0; done < bytes.size(); done += kMostStagedBytes) {
      stage_upload(piece_of(bytes, done), buffer, to.offset + done);
    }
  }

  void download(BufferView from, std::span<std::byte> to) override {
    MetalBuffer& buffer = MetalBuffer::of(from, to.size());
    const std::scoped_lock lock(mutex_);
    if (buffer.mapped && stream_.is_empty()) {
      std::copy_n(buffer.mapped + from.offset, to.size(), to.begin());
      return;
    }
    for (uint64_t done = 0; done < to.size(); done += kMostStagedBytes) {
      stage_download(buffer, from.offset + done, piece_of(to, done));
    }
  }

  void launch(const runtime::LoadedKernel& loaded, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    const auto& kernel = static_cast<const MetalKernel&>(loaded);
    ensure(buffers.size() == kernel.header.buffers && arguments.size() == kernel.header.arguments,
           "a kernel was given {} buffers and {} arguments", buffers.size(), arguments.size());
    if (tasks.count == 0) return;
    const Object& pipeline = kernel.pipeline.get();
    const std::vector<int32_t> block = runtime::argument_block(tasks.first, tasks.count, arguments);
    const runtime::Grid grid(tasks.count);

    const std::scoped_lock lock(mutex_);
    const uint64_t batch = stream_.dispatch([&](const Object& encoder) {
      encoder.send("setComputePipelineState:", pipeline);
      NSUInteger slot = 0;
      for (const BufferView& view : buffers) {
        encoder.send("setBuffer:offset:atIndex:", MetalBuffer::of(view, view.size).object, view.offset, slot++);
      }
      encoder.send("setBytes:length:atIndex:", block.data(), NSUInteger{std::span(block).size_bytes()}, slot);
      encoder.send("dispatchThreadgroups:threadsPerThreadgroup:", MTLSize{grid.width, grid.height},
                   MTLSize{kernel.header.threads});
    });
    for (const BufferView& view : buffers) MetalBuffer::of(view, view.size).last_batch = batch;
  }

  void submit() override {
    const std::scoped_lock lock(mutex_);
    stream_.commit();
  }

  bool wants_more() override {
    const std::scoped_lock lock(mutex_);
    return stream_.await(1, kPatience);
  }

  bool idle() override {
    const std::scoped_lock lock(mutex_);
    stream_.commit();
    return stream_.await(0, kPatience);
  }

 private:
  template <typename Byte>
  static std::span<Byte> piece_of(std::span<Byte> bytes, uint64_t first) {
    return bytes.subspan(first, std::min<uint64_t>(bytes.size() - first, kMostStagedBytes));
  }

  Object new_buffer(NSUInteger bytes, Storage storage) const {
    auto buffer = device_.send<Object>("newBufferWithLength:options:", bytes, storage);
    if (!buffer) fail_to_allocate(bytes);
    return buffer;
  }

  [[noreturn]] void fail_to_allocate(uint64_t bytes) const {
    fail(Fault::Environment,
         "{} is out of memory: it refused {}, with {} left of the {} that macOS lets it use. Close other programs, or "
         "set a lower --max-memory.",
         device_.text("name"), format_bytes(bytes), format_bytes(available_memory()),
         format_bytes(device_.send<uint64_t>("recommendedMaxWorkingSetSize")));
  }

  void stage_upload(std::span<const std::byte> bytes, MetalBuffer& to, uint64_t offset) {
    const Words words(offset, bytes.size());
    const Object staging = new_buffer(words.bytes, Storage::Shared);
    if (words.bytes != bytes.size()) {  // The rest of the first and last words must stay as it is.
      stream_.copy({to.object, words.offset}, {staging, 0}, words.bytes);
      stream_.finish();
    }
    std::ranges::copy(bytes, contents_of(staging) + words.lead);
    to.last_batch = stream_.copy({staging, 0}, {to.object, words.offset}, words.bytes);
  }

  void stage_download(MetalBuffer& from, uint64_t offset, std::span<std::byte> to) {
    const Words words(offset, to.size());
    const Object staging = new_buffer(words.bytes, Storage::Shared);
    from.last_batch = stream_.copy({from.object, words.offset}, {staging, 0}, words.bytes,
                                   [=] { std::copy_n(contents_of(staging) + words.lead, to.size(), to.begin()); });
  }

  const Object device_;
  const target::Target target_;
  const Storage storage_;
  /// Guards what follows, and each buffer's `last_batch`.
  std::mutex mutex_;
  PipelineCache pipelines_;
  CommandStream stream_;
};

}  // namespace

std::unique_ptr<runtime::Device> open_device(const Object& device, const target::Target& target) {
  return std::make_unique<MetalDevice>(device, target);
}

}  // namespace sfumato::devices::metal
