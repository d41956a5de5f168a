#pragma once

#include <string>

#include "kernel/kernel.h"

namespace sfumato::codegen {

/// The kernel in Metal Shading Language 3.0, under a first line that is a comment with its name. It must be compiled
/// without fast math, which assumes that there is no NaN.
std::string print_msl(const kernel::Kernel& kernel);

}  // namespace sfumato::codegen
