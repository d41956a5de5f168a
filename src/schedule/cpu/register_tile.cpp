#include "schedule/cpu/register_tile.h"

namespace sfumato::schedule::cpu {

Address Matrix::at(Term row, Term column) const {
  kernel::Builder& builder = start.index.builder();
  return start + builder.index(row) * row_stride + builder.index(column) * column_stride;
}

RegisterTile::RegisterTile(kernel::Builder& builder, int rows, int vectors, int lanes)
    : builder_(builder), rows_(rows), vectors_(vectors), lanes_(lanes) {
  for (int index = 0; index < rows * vectors; ++index) sums_.emplace_back(builder.constant(0, lanes));
}

void RegisterTile::add_product(const Matrix& left, const Matrix& right, Term depth, Address ahead, int pace) const {
  // Two steps a trip halve the loop's own instructions. More would only cost compile time.
  const int steps = depth.is_literal() && depth.integer % 2 == 0 ? 2 : 1;
  builder_.loop(0, depth, steps, [&](Value k) {
    for (int line = 0; line < steps * pace; line += kLine) (ahead + k * pace + line).prefetch();
    for (int step = 0; step < steps; ++step) add_outer_product(left, right, k + step);
  });
}

void RegisterTile::add_outer_product(const Matrix& left, const Matrix& right, Value k) const {
  std::vector<Value> columns(vectors_);
  for (int vector = 0; vector < vectors_; ++vector) columns[vector] = right.at(k, vector * lanes_).load(lanes_);
  for (int row = 0; row < rows_; ++row) {
    const Value factor = splat(left.at(row, k).load(), lanes_);
    for (int vector = 0; vector < vectors_; ++vector) {
      sums_[row * vectors_ + vector].set(multiply_add(factor, columns[vector], get(row, vector)));
    }
  }
}

void RegisterTile::fill(const std::function<Value(int, int)>& value) const {
  for (int index = 0; index < rows_ * vectors_; ++index) {
    sums_[index].set(value(index / vectors_, index % vectors_ * lanes_));
  }
}

void RegisterTile::load(const Matrix& from) const {
  fill([&](int row, int column) { return from.at(row, column).load(lanes_); });
}

void RegisterTile::store(const Matrix& to) const {
  for (int index = 0; index < rows_ * vectors_; ++index) {
    to.at(index / vectors_, index % vectors_ * lanes_).store(sums_[index].get());
  }
}

}  // namespace sfumato::schedule::cpu
