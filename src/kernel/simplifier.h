#pragma once

#include "kernel/kernel.h"

namespace sfumato::kernel {

/// Gives a kernel that computes the same bits with less work: index arithmetic is folded, constant parts of addresses
/// become offsets, equal values are shared, pure values move to the outermost block that has their operands, loops of
/// one trip are opened and unused values go. Values are numbered in the order in which they run.
///
/// So templates can spell out every address where it is used.
Kernel simplify(const Kernel& kernel);

}  // namespace sfumato::kernel
