#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "cuda/emulated/test_driver.h"

// What the test driver's two files share.

struct CUctx_st {
  sfumato::test::test_driver::Gpu gpu;
  int users = 0;
  /// Once the GPU is lost, every call gives this.
  sfumato::devices::cuda::Result loss{};
  uint64_t allocated_bytes = 0;
  std::set<CUstream_st*> streams;
  std::map<const void*, std::shared_ptr<void>> objects;

  int most_shared_bytes() const { return (gpu.level < 80 ? 64 : gpu.level == 90 ? 227 : 99) << 10; }
};

struct CUstream_st {
  std::deque<std::function<void()>> pending;
  uint64_t finished = 0;

  uint64_t end() const { return finished + pending.size(); }
  void run_until(uint64_t place);
};

namespace sfumato::test::test_driver {

using devices::cuda::Address;

/// Ends a call with an error that a correct caller may meet.
[[noreturn]] void refuse(Result result);
/// Ends a call that broke one of the API's rules.
void require(bool holds, const std::string& rule, Result result = Result::InvalidValue);

/// The body of a function that needs a current context.
Result in_context(const std::function<void()>& body);
/// The same, for one that releases something, which works even after the GPU is lost.
Result releasing(const std::function<void()>& body);
CUctx_st& context();
void require_idle(const std::string& what);

bool is_allocated(const void* start, unsigned long bytes);

template <typename Object>
Object* adopt(Object object) {
  const auto owned = std::make_shared<Object>(std::move(object));
  context().objects[owned.get()] = owned;
  return owned.get();
}

template <typename Object>
Object& live(Object* handle) {
  require(context().objects.contains(handle), "a handle is null, destroyed or of another context",
          Result::InvalidHandle);
  return *handle;
}

inline void destroy(const void* handle) {
  require(context().objects.erase(handle) == 1, "a handle was destroyed twice", Result::InvalidHandle);
}

}  // namespace sfumato::test::test_driver

// With the product's declarations in sight, a definition that differs from one is an error.
extern "C" {
using sfumato::devices::cuda::Address;
using sfumato::devices::cuda::DeviceAttribute;
using sfumato::devices::cuda::FunctionAttribute;
using sfumato::devices::cuda::KernelNodeParameters;
using sfumato::devices::cuda::Result;
#define SFUMATO_DECLARE(name, ...) Result name(__VA_ARGS__);
SFUMATO_CUDA_FUNCTIONS(SFUMATO_DECLARE)
#undef SFUMATO_DECLARE
}
