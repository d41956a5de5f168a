#pragma once

#include <string>

#include "kernel/kernel.h"

namespace sfumato::codegen {

/// A module in standard WGSL. It enables `f16` only if the kernel writes f16, and `subgroups` only if it shuffles.
///
/// In group 0, the buffers are bindings 0, 1, ... and the argument block is the uniform buffer after them. WebGPU does
/// not let a dispatch bind one buffer both read-only and writable, and inputs share an arena with outputs, so every
/// buffer is `read_write`. In return no two may overlap. A binding's size must be rounded up to 16 bytes.
std::string write_wgsl(const kernel::Kernel& kernel);

}  // namespace sfumato::codegen
