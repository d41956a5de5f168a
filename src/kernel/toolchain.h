#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace sfumato::kernel {

struct Kernel;
using Binary = std::vector<std::byte>;

/// Turns kernels into what one device loads. The host hands one to the core.
class Toolchain {
 public:
  /// Distinct kernels so far: those that had to be compiled, and those found ready.
  struct Counts {
    int compiled = 0;
    int cached = 0;
  };

  virtual ~Toolchain() = default;
  /// One binary for each kernel, in order.
  virtual std::vector<Binary> build(std::span<const Kernel> kernels) = 0;
  virtual Counts counts() const = 0;
};

}  // namespace sfumato::kernel
