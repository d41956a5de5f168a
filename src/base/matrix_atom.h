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
  /// F16 or BF16. A CPU's may also be I8, for factors within 127 of zero, or U8, where only the left is unsigned.
  /// Their sums are exact below 2^24.
  DType factors = DType::F16;
  /// The exact size of the subgroup.
  int threads = 0;
  /// Whether we know which thread holds which sum, as for `mma.sync` at 16 x 8 x 16. Otherwise it is opaque.
  bool known_layout = false;

  bool is_integer() const { return factors == DType::I8 || factors == DType::U8; }
  DType right_factors() const { return is_integer() ? DType::I8 : factors; }
  /// How many rows of the right-hand factor share a line on a CPU: as many as fill a lane.
  int weave() const { return is_integer() ? 4 : 2; }

  auto operator<=>(const MatrixAtom&) const = default;
};

}  // namespace sfumato
