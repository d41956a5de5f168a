#pragma once

#include <cstdint>
#include <string_view>

#include "kernel/toolchain.h"

namespace sfumato::toolchain {

/// Lays out a kernel's ELF object behind a runtime::CpuBinaryHeader and resolves its relocations, which are all from
/// its code to its own constants. Anything else, such as a call to a library, is our bug.
kernel::Binary link(std::string_view object, uint64_t scratch_bytes);

}  // namespace sfumato::toolchain
