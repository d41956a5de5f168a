#include "metal/driver/commands.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <functional>

#include "metal/driver/invocation.h"
#include "support/simt.h"

namespace sfumato::test::mac {
namespace {

/// Held while commands run, one at a time.
std::mutex gpu_mutex;
/// These two go with the runtime's lock.
bool gpu_is_held = false;
std::condition_variable gpu_released;

struct Binding {
  std::shared_ptr<Buffer> buffer;
  uint64_t offset = 0;
};

struct Dispatch {
  void operator()() const {
    const Shader& shader = *pipeline->shader;
    if (shader.entry == nullptr) compile_shaders();
    if (shader.entry == nullptr) return fault(shader.diagnostics);
    std::vector<unsigned char> memory(shader.threadgroup_bytes);
    Invocation invocation{.threadgroup_memory = memory.data(),
                          .grid = {static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y), 1}};
    for (const int slot : shader.buffer_slots) {
      invocation.buffers[slot] = bindings[slot].buffer->bytes.data() + bindings[slot].offset;
    }
    for (uint64_t group = 0; group < grid.x * grid.y; ++group) {
      invocation.position[0] = group % grid.x;
      invocation.position[1] = group / grid.x;
      std::ranges::fill(memory, 0xff);
      const simt::Group shape{threads, pipeline->execution_width, /*backwards=*/group % 2 == 1};
      if (const char* problem = simt::run(shape, shader.entry, &invocation)) return fault(problem);
    }
  }

  std::shared_ptr<Pipeline> pipeline;
  std::array<Binding, kBufferSlots> bindings;
  Triple grid{};
  int threads = 0;
};

/// MTLCommandBufferStatus.
enum class Status : uint8_t { NotEnqueued = 0, Committed = 2, Completed = 4, Error = 5 };

struct CommandBuffer;
using Committed = std::deque<std::shared_ptr<CommandBuffer>>;

/// Its commands run only once somebody waits for it, or for a later one.
struct CommandBuffer final : Instance {
  explicit CommandBuffer(std::shared_ptr<Committed> its_queue) : queue(std::move(its_queue)) {}

  Reply receive(Message& message) override;

  Reply commit() {
    if (!require(status == Status::NotEnqueued && !encoding,
                 "a command buffer was committed twice, or while encoding")) {
      return kNothing;
    }
    status = Status::Committed;
    queue->push_back(std::static_pointer_cast<CommandBuffer>(shared_from_this()));
    require(queue->size() <= 64, "a queue has more than 64 unfinished command buffers");
    ++counts().command_buffers;
    counts().most_dispatches_in_command_buffer = std::max(counts().most_dispatches_in_command_buffer, dispatches);
    return kNothing;
  }

  Reply wait(std::unique_lock<std::mutex>& lock) const {
    if (!require(status != Status::NotEnqueued, "waiting for an uncommitted command buffer never ends"))
      return kNothing;
    gpu_released.wait(lock, [] { return !gpu_is_held; });
    lock.unlock();
    const std::scoped_lock running(gpu_mutex);
    lock.lock();
    while (status == Status::Committed) {
      const std::shared_ptr<CommandBuffer> next = queue->front();
      queue->pop_front();
      next->error = machine().command_failure;
      lock.unlock();
      if (next->error == 0) std::ranges::for_each(next->commands, [](const auto& command) { command(); });
      lock.lock();
      next->status = next->error == 0 ? Status::Completed : Status::Error;
    }
    return kNothing;
  }

  const std::shared_ptr<Committed> queue;
  std::vector<std::function<void()>> commands;
  int dispatches = 0;
  bool encoding = false;
  Status status = Status::NotEnqueued;
  int64_t error = 0;
};

class Encoder : public Instance {
 public:
  explicit Encoder(CommandBuffer& owner) : owner_(std::static_pointer_cast<CommandBuffer>(owner.shared_from_this())) {
    require(owner.status == Status::NotEnqueued && !owner.encoding, "a command buffer cannot take another encoder");
    owner.encoding = true;
  }
  ~Encoder() override { require(ended_, "an encoder was released without endEncoding"); }

  Reply receive(Message& message) final {
    if (!require(!ended_, "an encoder was used after endEncoding")) return kNothing;
    if (message.selector != "endEncoding") return encode(message, *owner_);
    ended_ = true;
    owner_->encoding = false;
    return kNothing;
  }

 private:
  virtual Reply encode(Message& message, CommandBuffer& into) = 0;

  const std::shared_ptr<CommandBuffer> owner_;
  bool ended_ = false;
};

class BlitEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  Reply encode(Message& message, CommandBuffer& into) override {
    if (message.selector != "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:") return {};
    const Binding from{message.object<Buffer>(), message.number()};
    const Binding to{message.object<Buffer>(), message.number()};
    const uint64_t size = message.number();
    const auto holds = [&](const Binding& side) {
      return side.buffer && side.offset % 4 == 0 && side.offset + size <= side.buffer->bytes.size();
    };
    if (require(size > 0 && size % 4 == 0 && holds(from) && holds(to), "a blit is empty, ragged or out of bounds")) {
      ++counts().blits;
      into.commands.emplace_back(
          [=] { std::copy_n(&from.buffer->bytes[from.offset], size, &to.buffer->bytes[to.offset]); });
    }
    return kNothing;
  }
};

class ComputeEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  Reply encode(Message& message, CommandBuffer& into) override {
    if (message.selector == "setComputePipelineState:") {
      next_.pipeline = message.object<Pipeline>();
    } else if (message.selector == "setBuffer:offset:atIndex:") {
      const Binding binding{message.object<Buffer>(), message.number()};
      require(binding.buffer && binding.offset % 256 == 0 && binding.offset < binding.buffer->bytes.size(),
              "a buffer's offset is misaligned or out of bounds");
      bind(binding, message.number());
    } else if (message.selector == "setBytes:length:atIndex:") {
      const auto* bytes = message.take<const unsigned char*>();
      const auto copy = std::make_shared<Buffer>(message.number(), true);
      require(copy->bytes.size() <= 4096, "setBytes takes at most 4 KB");
      std::copy_n(bytes, copy->bytes.size(), copy->bytes.begin());
      bind({copy}, message.number());
    } else if (message.selector == "dispatchThreadgroups:threadsPerThreadgroup:") {
      next_.grid = message.take<Triple>();
      dispatch(message.take<Triple>(), into);
    } else {
      return {};
    }
    return kNothing;
  }

  void bind(const Binding& binding, uint64_t slot) {
    if (require(slot < kBufferSlots, "there are only 31 buffer slots")) next_.bindings[slot] = binding;
  }

  void dispatch(Triple group, CommandBuffer& into) {
    const auto is_bound = [&](int slot) { return next_.bindings[slot].buffer != nullptr; };
    if (require(next_.pipeline != nullptr, "a dispatch has no pipeline") &&
        require(std::ranges::all_of(next_.pipeline->shader->buffer_slots, is_bound), "a dispatch lacks a buffer") &&
        require(next_.grid.x > 0 && next_.grid.y > 0 && next_.grid.z == 1, "a grid is empty, or not flat") &&
        require(group.x <= next_.pipeline->max_threads && group.y == 1 && group.z == 1, "a threadgroup is too large")) {
      next_.threads = static_cast<int>(group.x);
      into.commands.emplace_back(next_);
      ++into.dispatches;
    }
  }

  Dispatch next_;
};

Reply CommandBuffer::receive(Message& message) {
  if (message.selector == "computeCommandEncoder") return autoreleased(std::make_shared<ComputeEncoder>(*this));
  if (message.selector == "blitCommandEncoder") return autoreleased(std::make_shared<BlitEncoder>(*this));
  if (message.selector == "commit") return commit();
  if (message.selector == "waitUntilCompleted") return wait(message.lock);
  if (message.selector == "status") return static_cast<uint64_t>(status);
  if (message.selector == "error") return error == 0 ? kNothing : autoreleased_error(error, "Execution was aborted");
  return {};
}

struct CommandQueue final : Instance {
  Reply receive(Message& message) override {
    if (message.selector == "commandBuffer") return autoreleased(std::make_shared<CommandBuffer>(committed));
    return {};
  }

  const std::shared_ptr<Committed> committed = std::make_shared<Committed>();
};

}  // namespace

Buffer::Buffer(uint64_t length, bool shared) : bytes(length, 0xff), is_shared(shared) { allocated_bytes += length; }

Reply Buffer::receive(Message& message) {
  if (message.selector != "contents") return {};
  return require(is_shared, "a private buffer has no contents") ? reinterpret_cast<uint64_t>(bytes.data()) : kNothing;
}

Pipeline::Pipeline(std::shared_ptr<const Shader> compiled, const GpuModel& gpu)
    : shader(std::move(compiled)),
      max_threads(std::min(shader->max_threads, gpu.pipeline_threads)),
      execution_width(gpu.execution_width) {}

Reply Pipeline::receive(Message& message) {
  if (message.selector == "maxTotalThreadsPerThreadgroup") return max_threads;
  if (message.selector == "threadExecutionWidth") return execution_width;
  return {};
}

std::shared_ptr<Instance> make_command_queue() { return std::make_shared<CommandQueue>(); }

void hold_gpu(bool held) {
  const auto lock = lock_runtime();
  gpu_is_held = held;
  gpu_released.notify_all();
}

}  // namespace sfumato::test::mac
