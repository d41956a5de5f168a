#pragma once

#include <algorithm>

#include "base/error.h"
#include "kernel/kernel.h"

namespace sfumato::kernel {

/// What a two-operand op makes of two indices. The simplifier and the interpreter share it.
inline int64_t apply_to_indices(Op op, int64_t a, int64_t b) {
  if (op == Op::Divide || op == Op::Remainder) ensure(b > 0, "a kernel divides an index by {}", b);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Remainder: return a % b;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    default: fail(Fault::Internal, "{} is not arithmetic on indices", name_of(op));
  }
}

}  // namespace sfumato::kernel
