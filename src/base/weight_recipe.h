#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace sfumato {

/// How a weight gets from the file to the device: add deltas, stack, convert or quantise, pack. Equal recipes share
/// one copy.
struct WeightRecipe {
  /// For a part of a matrix that is too large for one buffer: where it starts, and the columns of the whole.
  struct Cut {
    int64_t first_row = 0;
    int64_t first_column = 0;
    int64_t all_columns = 0;

    auto operator<=>(const Cut&) const = default;
  };

  /// For one of the two factors of what LoRAs add to `tensors`, in place of those themselves. Their ranks lie side by
  /// side, and zeros make the sum up to a multiple of `kRankStep`.
  struct Branch {
    /// Down has the rank for its rows, and Up for its columns.
    enum class Factor : uint8_t { Down, Up };
    static constexpr int64_t kRankStep = 32;

    Factor factor = Factor::Down;
    /// One for each tensor.
    std::vector<int64_t> ranks;

    auto operator<=>(const Branch&) const = default;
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
  std::optional<Branch> branch;

  int64_t padded_rows() const { return panel == 0 ? rows : round_up(rows, panel); }
  /// Of a whole number of panels. If it is quantised, each panel, or else each row, has its codes in the order above,
  /// then its scales as [block][panel], and fills whole 32-bit words.
  uint64_t bytes_of_rows(int64_t count) const;
  uint64_t bytes() const { return bytes_of_rows(padded_rows()); }
  bool is_factor(Branch::Factor factor) const { return branch && branch->factor == factor; }
  auto operator<=>(const WeightRecipe&) const = default;
};

}  // namespace sfumato
