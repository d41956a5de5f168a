#pragma once

#include <string>

#include "cuda/emulated/kernel_entry.h"

namespace sfumato::test {

/// Says that a kernel will be wanted. All such are compiled together, since starting the compiler is slow.
void announce_kernel(const std::string& source);

/// Compiles CUDA source as C++, with each PTX instruction turned into a call of ptx.h. Throws if it cannot.
const KernelEntry& emulated_kernel(const std::string& source);

}  // namespace sfumato::test
