#include "support/backends.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "devices/cpu/cpu_device.h"
#include "kernel/interpreter.h"
#include "os/file.h"
#include "os/thread_pool.h"
#include "runtime/cpu_binary.h"
#include "support/temp_process.h"
#include "toolchain/cpu_toolchain.h"

namespace sfumato::test {
namespace {

using runtime::BufferView;

constexpr std::byte kNaNByte{0xff};
constexpr uint64_t kGuardBytes = 256;

/// Keeps all its buffers in one vector, which starts with a few spare bytes.
class VectorDevice : public runtime::Device {
 public:
  explicit VectorDevice(target::Target target) : target_(std::move(target)) {}

  std::string description() const override { return target_.name; }
  const target::Target& target() const override { return target_; }
  uint64_t available_memory() const override { return uint64_t{1} << 30; }
  bool idle() override { return true; }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    return std::make_unique<Range>(reserve(bytes), bytes);
  }
  void upload(std::span<const std::byte> bytes, BufferView to) override {
    std::ranges::copy(bytes, bytes_of(to).begin());
  }
  void download(BufferView from, std::span<std::byte> to) override {
    std::ranges::copy(bytes_of(from).first(to.size()), to.begin());
  }

 protected:
  struct Range final : runtime::Buffer, runtime::LoadedKernel {
    Range(int64_t first, uint64_t count) : start(first), bytes(count) {}
    uint64_t size() const override { return bytes; }
    int64_t start;
    uint64_t bytes;
  };

  int64_t reserve(uint64_t bytes) {
    const int64_t start = round_up(std::ssize(memory_) + 1, 64);
    memory_.resize(start + bytes, kNaNByte);
    return start;
  }
  int64_t append(std::span<const std::byte> bytes) {
    const int64_t start = reserve(bytes.size());
    std::ranges::copy(bytes, memory_.begin() + start);
    return start;
  }
  static int64_t start_of(BufferView view) { return static_cast<Range*>(view.buffer)->start + view.offset; }
  std::span<std::byte> bytes_of(BufferView view) { return std::span(memory_).subspan(start_of(view), view.size); }

  std::vector<std::byte> memory_;

 private:
  target::Target target_;
};

/// A kernel's "binary" is its place in a list.
struct KernelList final : kernel::Toolchain {
  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> added) override {
    std::vector<kernel::Binary> binaries;
    for (const kernel::Kernel& kernel : added) {
      binaries.emplace_back(kernels.size());
      kernels.push_back(kernel);
    }
    return binaries;
  }
  Counts counts() const override { return {}; }

  std::vector<kernel::Kernel> kernels;
};

class InterpretingDevice final : public VectorDevice {
 public:
  InterpretingDevice(const target::Target& target, const KernelList& list) : VectorDevice(target), list_(list) {}

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    return std::make_unique<Range>(binary.size(), 0);
  }
  void launch(const runtime::LoadedKernel& kernel, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    std::vector<std::span<std::byte>> spans;
    for (const BufferView& view : buffers) spans.push_back(bytes_of(view));
    kernel::interpret(list_.kernels[static_cast<const Range&>(kernel).start], spans, arguments, tasks.first,
                      tasks.count);
  }

 private:
  const KernelList& list_;
};

/// Records launches in the form that neon/runner.cc reads, and runs them when a result is wanted.
class EmulatingDevice final : public VectorDevice {
 public:
  using VectorDevice::VectorDevice;

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    runtime::CpuBinaryHeader header;
    std::memcpy(&header, binary.data(), sizeof header);
    scratch_bytes_ = std::max(scratch_bytes_, header.scratch_bytes);
    return std::make_unique<Range>(append(binary) + header.entry_offset, 0);
  }
  void launch(const runtime::LoadedKernel& kernel, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    launches_.insert(launches_.end(), {static_cast<const Range&>(kernel).start, tasks.first, tasks.first + tasks.count,
                                       std::ssize(buffers), std::ssize(arguments)});
    for (const BufferView& view : buffers) launches_.push_back(start_of(view));
    launches_.insert(launches_.end(), arguments.begin(), arguments.end());
  }
  void upload(std::span<const std::byte> bytes, BufferView to) override {
    if (!launches_.empty()) run_launches();
    VectorDevice::upload(bytes, to);
  }
  void download(BufferView from, std::span<std::byte> to) override {
    if (!launches_.empty()) run_launches();
    VectorDevice::download(from, to);
  }

 private:
  void run_launches() {
    const size_t kept = memory_.size();
    launches_.push_back(0);
    const int64_t scratch = reserve(scratch_bytes_);
    const int64_t launches = append(std::as_bytes(std::span(launches_)));
    const std::array<int64_t, 3> header{std::ssize(memory_), scratch, launches};
    std::memcpy(memory_.data(), header.data(), sizeof header);
    const TempFolder folder;
    const std::filesystem::path job = folder.path() / "job";
    os::write_atomically(job, memory_, os::Flush::Lazily);
    const Outcome outcome = run({{"qemu-aarch64", SFUMATO_NEON_RUNNER, job}});
    ensure(outcome.status == 0, "the NEON runner ended with status {}: {}", outcome.status, outcome.err);
    memory_ = os::try_read_file(job).value();
    memory_.resize(kept);
    launches_.clear();
  }

  std::vector<int64_t> launches_;
  uint64_t scratch_bytes_ = 0;
};

BufferView inside_guards(runtime::Buffer& buffer) { return {&buffer, kGuardBytes, buffer.size() - 2 * kGuardBytes}; }

}  // namespace

Backend native_backend(const std::string& preset, int threads) {
  Backend backend{std::make_unique<os::ThreadPool>(threads)};
  backend.device = devices::open_cpu(*backend.workers, preset);
  backend.toolchain = toolchain::open_cpu_toolchain(backend.device->target(), *backend.workers, {});
  return backend;
}

Backend compiled_backend(std::unique_ptr<runtime::Device> device) {
  Backend backend{std::make_unique<os::ThreadPool>(2)};
  backend.toolchain = toolchain::open_toolchain(device->target(), *backend.workers, {});
  backend.device = std::move(device);
  return backend;
}

Backend interpreted_backend(const target::Target& target) {
  auto list = std::make_unique<KernelList>();
  auto device = std::make_unique<InterpretingDevice>(target, *list);
  return {std::make_unique<SerialWorkers>(), std::move(list), std::move(device)};
}

Backend emulated_neon_backend(const std::string& preset) {
  return compiled_backend(std::make_unique<EmulatingDevice>(target::find_preset(preset).value()));
}

bool can_emulate_neon() {
  return std::filesystem::exists(SFUMATO_NEON_RUNNER) && run({{"qemu-aarch64", "--version"}}).status == 0;
}

Loaded::Loaded(const Backend& backend, const Example& example, compiler::Compilation compiled)
    : compilation(std::move(compiled)),
      store(*backend.device, example.weights, *backend.workers),
      device_(*backend.device) {
  const runtime::Program& program = compilation.program;
  executor = std::make_unique<runtime::Executor>(device_, program, backend.toolchain->build(compilation.kernels),
                                                 store.request(program.weights));
  while (!store.advance()) continue;
  for (const runtime::Port& port : program.ports) {
    std::vector<BufferView> bands;
    for (const runtime::Band& band : port.bands) {
      runtime::Buffer& buffer = *ports_[port.name].emplace_back(device_.allocate(band.bytes + 2 * kGuardBytes));
      device_.upload(std::vector(buffer.size(), kNaNByte), BufferView::of(buffer));
      bands.push_back(inside_guards(buffer));
    }
    executor->bind(port.name, bands);
  }
  for (const auto& [name, values] : example.inputs) set(name, values);
}

const runtime::Port& Loaded::port_named(const std::string& name) const {
  return *std::ranges::find(compilation.program.ports, name, &runtime::Port::name);
}

void Loaded::set(const std::string& input, const std::vector<float>& values) {
  const runtime::Port& port = port_named(input);
  const std::vector<int32_t> ids(values.begin(), port.dtype == DType::I32 ? values.end() : values.begin());
  const std::span<const std::byte> bytes =
      ids.empty() ? std::as_bytes(std::span(values)) : std::as_bytes(std::span(ids));
  for (size_t index = 0; index < port.bands.size(); ++index) {
    device_.upload(bytes.subspan(port.bands[index].first, port.bands[index].bytes),
                   inside_guards(*ports_[input][index]));
  }
}

std::vector<float> Loaded::run(Rate changed) {
  executor->start(changed);
  while (!executor->advance()) continue;
  for (const auto& [name, buffers] : ports_) {
    for (const std::unique_ptr<runtime::Buffer>& buffer : buffers) {
      for (const uint64_t offset : {uint64_t{0}, buffer->size() - kGuardBytes}) {
        std::vector<std::byte> guard(kGuardBytes);
        device_.download({buffer.get(), offset, kGuardBytes}, guard);
        device_.wait();
        ensure(guard == std::vector(kGuardBytes, kNaNByte), "a kernel wrote outside '{}'", name);
      }
    }
  }
  const runtime::Port& out = port_named("out");
  std::vector<float> values(out.shape.elements());
  for (size_t index = 0; index < out.bands.size(); ++index) {
    device_.download(inside_guards(*ports_["out"][index]),
                     std::as_writable_bytes(std::span(values)).subspan(out.bands[index].first, out.bands[index].bytes));
  }
  device_.wait();
  return values;
}

}  // namespace sfumato::test
