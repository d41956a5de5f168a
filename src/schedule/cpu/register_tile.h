#pragma once

#include <functional>
#include <vector>

#include "schedule/emitter.h"

namespace sfumato::schedule::cpu {

/// Floats in a cache line.
constexpr int64_t kLine = 16;

/// A matrix in memory. Its strides are constants, so one register addresses all of a tile.
struct Matrix {
  Address start;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Address at(Term row, Term column) const;
  Matrix from(Term row, Term column) const { return {at(row, column), row_stride, column_stride}; }
};

/// A block of sums held in vector registers. Its inner loop is where nearly all the time goes, for matrix products,
/// convolutions and attention alike.
class RegisterTile {
 public:
  /// Starts at zero.
  RegisterTile(kernel::Builder& builder, int rows, int vectors, int lanes);

  /// Adds the product of `left`, rows by depth, and `right`, depth by columns. Meanwhile it prefetches `pace`
  /// times depth floats from `ahead`, for a later product.
  void add_product(const Matrix& left, const Matrix& right, Term depth, Address ahead = {}, int pace = 0) const;

  Value get(int row, int vector) const { return sums_[row * vectors_ + vector].get(); }
  /// Sets every register; `value` is given its row and its first column.
  void fill(const std::function<Value(int row, int column)>& value) const;
  void load(const Matrix& from) const;
  void store(const Matrix& to) const;

 private:
  void add_outer_product(const Matrix& left, const Matrix& right, Value k) const;

  kernel::Builder& builder_;
  int rows_;
  int vectors_;
  int lanes_;
  std::vector<Variable> sums_;
};

}  // namespace sfumato::schedule::cpu
