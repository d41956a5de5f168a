#pragma once

#include <string>

#include "kernel/kernel.h"

namespace sfumato::codegen {

/// CUDA C++ that includes no header, for compute capability `level` / 10. Its grid has one dimension, and its shared
/// memory is dynamic.
std::string print_cuda(const kernel::Kernel& kernel, int level);

}  // namespace sfumato::codegen
