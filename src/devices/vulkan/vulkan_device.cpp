#include "devices/vulkan/vulkan_device.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "devices/vulkan/queue.h"

namespace sfumato::devices::vulkan {
namespace {

using runtime::BufferView;

struct VulkanBuffer final : runtime::Buffer {
  uint64_t size() const override { return bytes; }

  uint64_t bytes = 0;
  std::shared_ptr<const Allocation> allocation;
};

struct VulkanKernel final : runtime::LoadedKernel {
  /// For the pipeline, should this outlive the device.
  std::shared_ptr<const Context> context;
  std::shared_future<Pipeline> pipeline;
};

/// The first `bytes` of the view.
Range range_of(const BufferView& view, uint64_t bytes) {
  ensure(bytes <= view.size && view.offset + view.size <= view.buffer->size(),
         "{} bytes at {} overrun a view or buffer", bytes, view.offset);
  return {static_cast<const VulkanBuffer&>(*view.buffer).allocation, view.offset, bytes};
}

class VulkanDevice final : public runtime::Device {
 public:
  explicit VulkanDevice(std::shared_ptr<const Context> context)
      : context_(std::move(context)), pipelines_(*context_), queue_(context_) {}

  std::string description() const override { return context_->adapter.gpu.name + " (Vulkan)"; }
  const target::Target& target() const override { return context_->target; }

  uint64_t available_memory() const override {
    const std::scoped_lock lock(mutex_);
    const Tally held = tally();
    return room_for_tensors(context_->adapter, held.owned + held.dropped) + held.dropped;
  }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    ensure(bytes <= target().max_buffer_bytes, "{} has no buffer of {} bytes", target().name, bytes);
    const std::scoped_lock lock(mutex_);
    // The caller counts on what it has dropped, and some drivers would swap rather than refuse.
    if (tally().dropped > 0) {
      queue_.submit();
      queue_.catch_up(0);
    }
    std::erase_if(records_, [](const Record& record) { return record.allocation.expired(); });

    auto buffer = std::make_unique<VulkanBuffer>();
    buffer->bytes = bytes;
    buffer->allocation = std::make_shared<const Allocation>(context_, Purpose::Tensors, bytes);
    records_.push_back({buffer->allocation, bytes});
    return buffer;
  }

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    auto kernel = std::make_unique<VulkanKernel>();
    kernel->context = context_;
    kernel->pipeline = pipelines_.request(binary);
    return kernel;
  }

  void upload(std::span<const std::byte> bytes, BufferView to) override {
    const Range range = range_of(to, bytes.size());
    std::unique_lock lock(mutex_);
    if (!range.allocation->mapped() || queue_.batches_using(range.allocation) > 0) return queue_.upload(bytes, range);
    // No earlier command can see the difference, so the bytes go straight to memory that the device shares.
    lock.unlock();
    std::ranges::copy(bytes, range.allocation->mapped() + range.offset);
  }

  void launch(const runtime::LoadedKernel& kernel, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    if (tasks.count == 0) return;
    const Pipeline& pipeline = static_cast<const VulkanKernel&>(kernel).pipeline.get();
    ensure(buffers.size() == pipeline.header.buffers && arguments.size() == pipeline.header.arguments,
           "a kernel was launched with {} buffers and {} arguments", buffers.size(), arguments.size());
    std::vector<Range> ranges;
    ranges.reserve(buffers.size());
    for (const BufferView& view : buffers) {
      ensure(view.offset % target().buffer_alignment == 0, "a kernel's buffer starts at {}", view.offset);
      ranges.push_back(range_of(view, view.size));
    }
    const std::scoped_lock lock(mutex_);
    queue_.dispatch(pipeline, ranges, runtime::argument_block(tasks.first, tasks.count, arguments),
                    runtime::Grid(tasks.count));
  }

  void download(BufferView from, std::span<std::byte> to) override {
    const std::scoped_lock lock(mutex_);
    queue_.download(range_of(from, to.size()), to);
  }

  void submit() override {
    const std::scoped_lock lock(mutex_);
    queue_.submit();
  }

  bool wants_more() override {
    const std::scoped_lock lock(mutex_);
    return queue_.catches_up(1);
  }

  bool idle() override {
    const std::scoped_lock lock(mutex_);
    queue_.submit();
    return queue_.catches_up(0);
  }

 private:
  struct Record {
    std::weak_ptr<const Allocation> allocation;
    uint64_t bytes;
  };

  /// The bytes of live buffers, and of those that are gone but for an unfinished batch.
  struct Tally {
    uint64_t owned = 0;
    uint64_t dropped = 0;
  };

  Tally tally() const {
    Tally sum;
    for (const auto& [weak, bytes] : records_) {
      const int64_t holders = weak.use_count();
      if (holders > 0) (holders > queue_.batches_using(weak.lock()) ? sum.owned : sum.dropped) += bytes;
    }
    return sum;
  }

  std::shared_ptr<const Context> context_;
  Pipelines pipelines_;
  mutable std::mutex mutex_;
  /// After the pipelines, so that it has stopped before they go.
  Queue queue_;
  std::vector<Record> records_;
};

}  // namespace

std::unique_ptr<runtime::Device> open_device(const Adapter& adapter, const target::Target& target) {
  return std::make_unique<VulkanDevice>(std::make_shared<const Context>(adapter, target));
}

}  // namespace sfumato::devices::vulkan
