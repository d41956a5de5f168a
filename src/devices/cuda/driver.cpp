#include "devices/cuda/driver.h"

#include "base/error.h"
#include "os/cuda_libraries.h"
#include "os/environment.h"

namespace sfumato::devices::cuda {
namespace {

constexpr int kOldestVersion = 12000;
constexpr std::string_view kInstallDriver =
    "Install NVIDIA's driver, version 525 or later. Under WSL install it in Windows, and start a container with "
    "`--gpus all`.";

os::Library open_library() {
  std::string problem;
  const std::optional<os::Library> library = os::open_cuda_driver(problem);
  if (library) return *library;
  if (problem.empty())
    fail(Fault::Environment, "NVIDIA's driver ({}) is not installed. {}", os::cuda_driver_name(), kInstallDriver);
  fail(Fault::Environment, "NVIDIA's driver cannot be loaded ({}). {}", problem, kInstallDriver);
}

Driver bind_functions() {
  const os::Library library = open_library();
  Driver bound;
  const auto bind = [&](auto& function) {
    if (library.bind(function.name, function.attempt)) return;
    fail(Fault::Environment, "NVIDIA's driver is too old: it lacks {}. {}", function.name, kInstallDriver);
  };
#define SFUMATO_BIND(name, ...) bind(bound.name);
  SFUMATO_CUDA_FUNCTIONS(SFUMATO_BIND)
#undef SFUMATO_BIND
  return bound;
}

void check_start(Result result) {
  switch (result) {
    case Result::Success: return;
    case Result::NoDevice:
      if (const std::optional<std::string> visible = os::environment_variable("CUDA_VISIBLE_DEVICES")) {
        fail(Fault::Environment, "CUDA_VISIBLE_DEVICES is '{}', which leaves no GPU. Unset it.", *visible);
      }
      fail(Fault::Environment, "NVIDIA's driver finds no GPU. See whether `nvidia-smi` lists one.");
    case Result::StubLibrary:
      fail(Fault::Environment,
           "libcuda.so.1 is the toolkit's stub, not a driver. Take its `stubs` folder out of LD_LIBRARY_PATH.");
    case Result::SystemDriverMismatch:
      fail(Fault::Environment,
           "NVIDIA's driver and its kernel module differ in version, as they do after an update. Restart the machine.");
    default:
      fail(Fault::Environment,
           "NVIDIA's driver did not start ({}). See whether `nvidia-smi` works; after a suspend or an update, restart "
           "the machine.",
           name_of(result));
  }
}

}  // namespace

const Driver& driver() {
  static const Driver bound = bind_functions();
  return bound;
}

std::string start_driver() {
  const int version = os::cuda_driver_version().value_or(0);
  const std::string name = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version > 0 && version < kOldestVersion) {
    fail(Fault::Environment, "NVIDIA's driver is too old: it runs only {}. {}", name, kInstallDriver);
  }
  check_start(driver().cuInit.attempt(0));
  return name;
}

std::string name_of(Result result) {
  const char* name = nullptr;
  const bool known = driver().cuGetErrorName.attempt(result, &name) == Result::Success && name != nullptr;
  return known ? name : fmt::format("CUDA error {}", static_cast<unsigned>(result));
}

void check(Result result, const char* function) {
  if (result == Result::Success) return;
  const std::string cause = fmt::format("{} in {}", name_of(result), function);
  switch (result) {
    case Result::OutOfMemory:
      fail(Fault::Environment,
           "the GPU is out of memory ({}). Close other programs that use it, or lower --max-memory.", cause);
    case Result::DeviceUnavailable:
      fail(Fault::Environment, "another program has sole use of the GPU ({}). Wait for it, or choose another --device.",
           cause);
    case Result::InvalidImage:
    case Result::NoBinaryForGpu:
    case Result::UnsupportedPtxVersion:
    case Result::JitCompilerNotFound:
      fail(
          Fault::Environment,
          "NVIDIA's driver cannot load a kernel ({}), which was compiled for another GPU or a newer driver. Update the "
          "driver, or build the package again on this machine.",
          cause);
    case Result::LaunchTimeout:
      fail(Fault::Environment,
           "the GPU was lost: the display's watchdog stopped a kernel ({}). Try a smaller image, or a GPU that drives "
           "no display.",
           cause);
    case Result::IllegalAddress:
    case Result::IllegalInstruction:
    case Result::MisalignedAddress: fail(Fault::Internal, "the GPU was lost: a kernel faulted ({})", cause);
    case Result::InvalidValue:
    case Result::InvalidContext:
    case Result::InvalidHandle:
    case Result::LaunchOutOfResources: fail(Fault::Internal, "NVIDIA's driver refused a call ({})", cause);
    default:
      fail(Fault::Environment,
           "the GPU was lost ({}). Run the command again; if `nvidia-smi` fails too, restart the machine.", cause);
  }
}

Context::Context(int device) : device_(device) { driver().cuDevicePrimaryCtxRetain(&handle_, device); }

Context::~Context() { driver().cuDevicePrimaryCtxRelease_v2.attempt(device_); }

// Destructors need this, so it cannot fail. If the push does, so will the next call.
Context::Current::Current(const Context& context)
    : pushed_(driver().cuCtxPushCurrent_v2.attempt(context.handle_) == Result::Success) {}

Context::Current::~Current() {
  CUctx_st* popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent_v2.attempt(&popped);
}

}  // namespace sfumato::devices::cuda
