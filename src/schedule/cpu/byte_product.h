#pragma once

#include "schedule/cpu/register_tile.h"

namespace sfumato::schedule::cpu {

/// One slab of a product in 8-bit arithmetic. Each row of the input and each column of the weights is rounded to bytes
/// with a scale of its own for this slab, so an outlier coarsens few others, and weights are held as for f32.
class ByteProduct {
 public:
  /// Beyond this, scales would be shared too widely, and sums could be inexact as f32.
  static constexpr int64_t kMostDepth = 320;

  /// The kernel's atom is an integer one, whose depth divides `depth`.
  ByteProduct(kernel::Builder& builder, int64_t rows, int tile_rows, int64_t depth, int64_t width);

  /// Both round from f32.
  void take_row(Value row, Address values) const;
  void take_panel(const Matrix& weights) const;

  /// The product of the panel and a tile of rows, from `row` on. It replaces `sums`, unless it `adds` to them.
  void multiply(Value row, const Matrix& sums, std::optional<Value> adds) const;

 private:
  void multiply_bytes(const Matrix& left, int rows, const Matrix& to) const;

  kernel::Builder& builder_;
  const Multiplier multiplier_;
  const int lanes_;
  const int tile_rows_;
  const int64_t depth_;
  const int64_t width_;
  /// The byte that stands for zero in the input.
  const float zero_;
  Matrix left_, right_, products_;
  Address row_scales_, column_scales_;
  /// Only where `zero_` is not 0: a row of zeros, and its products, which are taken from all the others.
  Matrix zeros_, offsets_;
};

}  // namespace sfumato::schedule::cpu
