#pragma once

#include "kernel/kernel.h"

namespace sfumato::kernel {

/// Fails, as our own bug, unless types agree, every operand is in scope and memories are used as declared.
void verify(const Kernel& kernel);

}  // namespace sfumato::kernel
