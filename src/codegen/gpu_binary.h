#pragma once

#include <cstddef>
#include <span>

#include "kernel/kernel.h"
#include "kernel/toolchain.h"

namespace sfumato::codegen {

/// `code`, after the header that tells a GPU how to launch it.
kernel::Binary gpu_binary(const kernel::Kernel& kernel, std::span<const std::byte> code);

}  // namespace sfumato::codegen
