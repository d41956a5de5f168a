#pragma once

#include "kernel/kernel.h"
#include "target/target.h"

namespace llvm {
class Module;
}

namespace sfumato::toolchain {

/// Adds the kernel to `module` as a runtime::CpuKernelFunction, which calls nothing. Returns the
/// bytes of scratch that it needs.
uint64_t translate(const kernel::Kernel& kernel, const target::Target& target, llvm::Module& module);

}  // namespace sfumato::toolchain
