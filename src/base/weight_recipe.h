#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace sfumato {

/// LoRAs that were merged into a tensor that is stored quantised would be rounded away. So a *branch* beside its
/// product adds them, as a product with Down, which has the rank for its rows, and then with Up, which has it for its
/// columns.
enum class Factor : uint8_t { None, Down, Up };

/// Zeros make a branch's rank up to a multiple of this. Kernels know no more of it.
inline constexpr int64_t kRankStep = 32;

/// A factor that its source lacks is all zeros.
inline std::string factor_name(const std::string& tensor, Factor factor) {
  return tensor + (factor == Factor::Down ? ".down" : ".up");
}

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
  Factor factor = Factor::None;

  int64_t padded_rows() const { return panel == 0 ? rows : round_up(rows, panel); }
  /// Of a whole number of panels. If it is quantised, each panel, or else each row, has its codes in the order above,
  /// then its scales as [block][panel], and fills whole 32-bit words.
  uint64_t bytes_of_rows(int64_t count) const;
  uint64_t bytes() const { return bytes_of_rows(padded_rows()); }
  auto operator<=>(const WeightRecipe&) const = default;
};

}  // namespace sfumato
