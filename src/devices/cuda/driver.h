#pragma once

#include <memory>
#include <string>

#include "devices/cuda/api.h"

namespace sfumato::devices::cuda {

/// Fails with what `result` means and what to do about it, unless it is success.
void check(Result result, const char* function);

/// A function of the driver. Calling it fails on an error; `attempt` returns the error.
template <typename... Parameters>
struct Function {
  const char* name;
  Result (*attempt)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const { check(attempt(arguments...), name); }
};

struct Driver {
#define SFUMATO_DECLARE(name, ...) Function<__VA_ARGS__> name{#name};
  SFUMATO_CUDA_FUNCTIONS(SFUMATO_DECLARE)
#undef SFUMATO_DECLARE
};

/// Loads the driver, or fails with why it cannot, and starts it. Returns its version for people, such as "CUDA 12.4".
std::string start_driver();
/// Once it has been started.
const Driver& driver();

/// Such as "CUDA_ERROR_OUT_OF_MEMORY".
std::string name_of(Result result);

template <auto kDestroy>
struct Destroy {
  // It can fail only if the GPU is lost, which whatever uses it next will report.
  void operator()(auto* handle) const { (driver().*kDestroy).attempt(handle); }
};

// Each must be destroyed while its context is current.
using Event = std::unique_ptr<CUevent_st, Destroy<&Driver::cuEventDestroy_v2>>;
using Stream = std::unique_ptr<CUstream_st, Destroy<&Driver::cuStreamDestroy_v2>>;
using Module = std::unique_ptr<CUmod_st, Destroy<&Driver::cuModuleUnload>>;
using Graph = std::unique_ptr<CUgraph_st, Destroy<&Driver::cuGraphDestroy>>;
using ExecutableGraph = std::unique_ptr<CUgraphExec_st, Destroy<&Driver::cuGraphExecDestroy>>;
using PinnedMemory = std::unique_ptr<void, Destroy<&Driver::cuMemFreeHost>>;

/// Calls a function that makes a handle through its first parameter.
template <typename Owner>
Owner create(const auto& function, auto... arguments) {
  typename Owner::pointer handle = nullptr;
  function(&handle, arguments...);
  return Owner(handle);
}

/// A thread that waits for this event sleeps. Waiting for a stream would spin.
inline Event sleepy_event() { return create<Event>(driver().cuEventCreate, kEventBlockingSync | kEventDisableTiming); }

/// A GPU's primary context, which any other user of CUDA in this process shares.
class Context {
 public:
  explicit Context(int device);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Makes it this thread's context for a while, and then puts back the one that was.
  class Current {
   public:
    explicit Current(const Context& context);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    bool pushed_;
  };

 private:
  int device_;
  CUctx_st* handle_ = nullptr;
};

}  // namespace sfumato::devices::cuda
