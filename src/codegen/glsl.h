#pragma once

#include <string>

#include "kernel/kernel.h"

namespace sfumato::codegen {

/// A compute shader for Vulkan 1.1, whose entry point GLSL makes `main`. Its buffers are the bindings of set 0, and its
/// arguments arrive as target/vulkan.h says. It asks for an optional feature only if the kernel stores f16, shuffles,
/// or has an atom, which must be opaque.
std::string print_glsl(const kernel::Kernel& kernel);

}  // namespace sfumato::codegen
