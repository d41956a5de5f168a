#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "schedule/emitter.h"

namespace sfumato::schedule::cpu {

/// Floats in a cache line.
constexpr int64_t kLine = 16;

/// A stride of an odd number of lines, which spreads a matrix's rows over the cache's sets.
inline int64_t spread(int64_t elements, int64_t line = kLine) { return round_up(elements, line) | line; }

/// A matrix in memory. Its strides are constants, so one register addresses all of a tile.
struct Matrix {
  Address start;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Address at(Term row, Term column) const;
  Matrix from(Term row, Term column) const { return {at(row, column), row_stride, column_stride}; }
};

/// What a product multiplies with, which decides how its factors are laid out: vectors of f32, or an atom on bf16 or
/// bytes. An atom takes its right-hand factor *woven*: each two or four rows share a line, element by element.
struct Multiplier {
  std::optional<MatrixAtom> atom;

  kernel::Scalar element() const { return atom ? kernel::scalar_of(atom->factors) : kernel::Scalar::F32; }
  int64_t line() const { return kLine * int64_t{sizeof(float)} / size_of(element()); }
  /// A register tile's rows, and the length of its sums, are multiples of these.
  int rows() const { return atom ? atom->rows : 1; }
  int depth() const { return atom ? atom->depth : 1; }
  int weave() const { return atom ? atom->weave() : 1; }

  /// A right-hand factor. Only rows that begin a line can be addressed through it.
  Matrix right(Address start, int64_t columns) const { return {start, columns, weave()}; }
  /// Writes a vector of the line that row `k` begins. `row` gives each of its rows.
  void store_line(const Matrix& right, Value k, Term column, const std::function<Value(Value k)>& row) const;
  Address element_of(const Matrix& right, Value k, Value column) const;
};

/// A block of sums held in registers: vectors, or fragments if the kernel has an atom. Its inner loop is where nearly
/// all the time goes, for matrix products, convolutions and attention alike.
class RegisterTile {
 public:
  /// Starts at zero.
  RegisterTile(kernel::Builder& builder, int rows, int vectors, int lanes);

  /// Adds the product of `left`, rows by depth, and `right`, depth by columns. Meanwhile it prefetches `pace`
  /// times depth elements from `ahead`, for a later product.
  void add_product(const Matrix& left, const Matrix& right, Term depth, Address ahead = {}, int pace = 0) const;

  void load(const Matrix& from) const;
  void store(const Matrix& to) const;

  // These three are not for fragments, which are opaque.

  /// Adds itself, times `factor`, to what is there.
  void add_to(const Matrix& sums, Term factor) const;
  /// Sets every sum; `value` is given its row and its first column.
  void fill(const std::function<Value(int row, int column)>& value) const;
  Value get(int row, int vector) const { return sums_[row * vectors_ + vector].get(); }

  // These two serve for fragments too, which go through the matrix that is given.

  void fill(const std::function<Value(int row, int column)>& value, const Matrix& through) const;
  /// A vector of the sums, which have been stored.
  Value get(int row, int column, const Matrix& stored) const;

 private:
  void add_outer_product(const Matrix& left, const Matrix& right, Value k) const;
  void for_registers(const std::function<void(const Variable& sums, int row, int column)>& body) const;

  kernel::Builder& builder_;
  const Multiplier multiplier_;
  const int rows_;
  const int vectors_;
  const int lanes_;
  std::vector<Variable> sums_;
};

}  // namespace sfumato::schedule::cpu
