#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace sfumato {

/// How a weight gets from the file to the device: add deltas, stack, convert, pack. Equal recipes share one copy.
struct WeightRecipe {
  /// For a part of a matrix that is too large for one buffer: where it starts, and the columns of the whole.
  struct Cut {
    int64_t first_row = 0;
    int64_t first_column = 0;
    int64_t all_columns = 0;

    auto operator<=>(const Cut&) const = default;
  };

  /// Tensors whose rows are stacked, in this order, into a matrix of `rows` by `columns`.
  std::vector<std::string> tensors;
  int64_t rows = 0;
  int64_t columns = 0;
  /// How the device holds it.
  DType dtype = DType::F32;
  /// Zero keeps the matrix row-major. Otherwise each run of `panel` rows is transposed, giving
  /// [rows / panel][columns][panel], and the last is filled with zeros.
  int64_t panel = 0;
  /// If not zero, each row is a filter stored as [inputs][taps], and is held as [taps][inputs].
  int64_t taps = 0;
  std::optional<Cut> cut;

  int64_t padded_rows() const { return panel == 0 ? rows : round_up(rows, panel); }
  uint64_t bytes() const { return padded_rows() * columns * size_of(dtype); }
  auto operator<=>(const WeightRecipe&) const = default;
};

}  // namespace sfumato
