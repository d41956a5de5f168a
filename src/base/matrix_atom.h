#pragma once

#include <compare>

#include "base/dtype.h"

namespace sfumato {

/// A matrix instruction: a subgroup adds a `rows` x `depth` matrix times a `depth` x `columns` one to f32 sums.
/// A GPU's templates can use one whose `columns` is 8 or 16, and whose `rows` is a multiple of a quarter of its
/// `threads`. A CPU's has one thread, and as many columns as a vector has lanes.
struct MatrixAtom {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  /// F16 or BF16.
  DType factors = DType::F16;
  /// The exact size of the subgroup.
  int threads = 0;
  /// Whether we know which thread holds which sum, as for `mma.sync` at 16 x 8 x 16. Otherwise it is opaque.
  bool known_layout = false;

  auto operator<=>(const MatrixAtom&) const = default;
};

}  // namespace sfumato
