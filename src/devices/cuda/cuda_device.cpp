#include "devices/cuda/cuda_device.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "devices/cuda/queue.h"
#include "os/memory.h"
#include "runtime/gpu_binary.h"

namespace sfumato::devices::cuda {
namespace {

using runtime::BufferView;

constexpr uint64_t kMiB = 1 << 20;
/// Left for what the driver allocates by itself: code, graphs, and the rounding up of buffers.
constexpr uint64_t kDriverBytes = 128 * kMiB;
/// A kernel must ask for more.
constexpr uint32_t kUsualSharedBytes = 48 << 10;

/// The device shares this with its buffers and kernels, so that they can be destroyed in any order.
struct Connection {
  explicit Connection(int device) : context(device) {
    const Context::Current current(context);
    queue.emplace();
  }
  ~Connection() {
    const Context::Current current(context);
    queue.reset();
  }

  Context context;
  std::optional<Queue> queue;
};

struct CudaBuffer final : runtime::Buffer {
  CudaBuffer(std::shared_ptr<Connection> owner, Address start, uint64_t count)
      : connection(std::move(owner)), address(start), bytes(count) {}
  ~CudaBuffer() override {
    const Context::Current current(connection->context);
    connection->queue->drain();
    driver().cuMemFree_v2.attempt(address);
  }
  uint64_t size() const override { return bytes; }

  std::shared_ptr<Connection> connection;
  Address address;
  uint64_t bytes;
};

struct CudaKernel final : runtime::LoadedKernel {
  CudaKernel(std::shared_ptr<Connection> owner, const runtime::GpuBinary& binary)
      : connection(std::move(owner)),
        header(binary.header),
        module(create<Module>(driver().cuModuleLoadData, binary.code.data())) {
    driver().cuModuleGetFunction(&function, module.get(), runtime::GpuBinaryHeader::kEntryPoint);
    if (header.shared_bytes <= kUsualSharedBytes) return;
    driver().cuFuncSetAttribute(function, FunctionAttribute::MostDynamicSharedBytes,
                                static_cast<int>(header.shared_bytes));
  }
  ~CudaKernel() override {
    const Context::Current current(connection->context);
    connection->queue->drain();
    connection->queue->forget(function);
    module.reset();
  }

  std::shared_ptr<Connection> connection;
  runtime::GpuBinaryHeader header;
  Module module;
  CUfunc_st* function = nullptr;
};

Address address_of(BufferView view) { return static_cast<const CudaBuffer*>(view.buffer)->address + view.offset; }

class CudaDevice final : public runtime::Device {
 public:
  CudaDevice(int device, std::string name, bool is_integrated, target::Target target)
      : name_(std::move(name)),
        is_integrated_(is_integrated),
        target_(std::move(target)),
        connection_(std::make_shared<Connection>(device)) {}

  std::string description() const override { return fmt::format("{} (CUDA, sm_{})", name_, target_.level); }
  const target::Target& target() const override { return target_; }

  uint64_t available_memory() const override {
    const uint64_t free = free_memory();
    return free - std::min(free, kDriverBytes);
  }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    const Context::Current current(connection_->context);
    Address address = 0;
    const Result result = driver().cuMemAlloc_v2.attempt(&address, std::max<uint64_t>(bytes, 1));
    if (result == Result::OutOfMemory) {
      fail(Fault::Environment,
           "{} is out of memory: {} MiB more are needed, and {} MiB are free. Close other programs that use it, or "
           "lower "
           "--max-memory.",
           name_, (bytes + kMiB - 1) / kMiB, free_memory() / kMiB);
    }
    check(result, driver().cuMemAlloc_v2.name);
    return std::make_unique<CudaBuffer>(connection_, address, bytes);
  }

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    const Context::Current current(connection_->context);
    return std::make_unique<CudaKernel>(connection_, runtime::read_gpu_binary(binary));
  }

  void upload(std::span<const std::byte> bytes, BufferView to) override {
    ensure(bytes.size() <= to.size, "an upload of {} bytes does not fit in {}", bytes.size(), to.size);
    const Context::Current current(connection_->context);
    queue().upload(bytes, address_of(to));
  }

  void launch(const runtime::LoadedKernel& loaded, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    const auto& kernel = static_cast<const CudaKernel&>(loaded);
    ensure(buffers.size() == kernel.header.buffers && arguments.size() == kernel.header.arguments,
           "a kernel was given another's buffers or arguments");
    if (tasks.count == 0) return;
    std::vector<Address> addresses(buffers.size());
    std::ranges::transform(buffers, addresses.begin(), address_of);
    queue().add({kernel.function, static_cast<unsigned>(tasks.count), kernel.header.threads, kernel.header.shared_bytes,
                 std::move(addresses), runtime::argument_block(tasks.first, tasks.count, arguments)});
  }

  void download(BufferView from, std::span<std::byte> to) override {
    ensure(to.size() <= from.size, "a download of {} bytes cannot come from {}", to.size(), from.size);
    const Context::Current current(connection_->context);
    queue().download(address_of(from), to);
  }

  void submit() override { in_context(&Queue::end_batch); }
  bool wants_more() override { return in_context(&Queue::has_room); }
  bool idle() override { return in_context(&Queue::is_idle); }
  std::optional<double> time_launches() override { return in_context(&Queue::time_gathered); }

 private:
  Queue& queue() const { return *connection_->queue; }

  template <typename Answer>
  Answer in_context(Answer (Queue::*call)()) const {
    const Context::Current current(connection_->context);
    return (queue().*call)();
  }

  uint64_t free_memory() const {
    // The driver does not count the page cache as free.
    if (is_integrated_) return os::available_memory();
    const Context::Current current(connection_->context);
    size_t free = 0;
    size_t total = 0;
    driver().cuMemGetInfo_v2(&free, &total);
    return free;
  }

  const std::string name_;
  const bool is_integrated_;
  const target::Target target_;
  const std::shared_ptr<Connection> connection_;
};

}  // namespace

std::unique_ptr<runtime::Device> open_device(int device, std::string name, bool is_integrated, target::Target target) {
  return std::make_unique<CudaDevice>(device, std::move(name), is_integrated, std::move(target));
}

}  // namespace sfumato::devices::cuda
