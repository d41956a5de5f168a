#include "schedule/cpu/register_tile.h"

namespace sfumato::schedule::cpu {

using kernel::Scalar;

Address Matrix::at(Term row, Term column) const {
  kernel::Builder& builder = start.index.builder();
  return start + builder.index(row) * row_stride + builder.index(column) * column_stride;
}

void Multiplier::store_line(const Matrix& right, Value k, Term column, const std::function<Value(Value)>& row) const {
  const Value first = row(k);
  Value line = first;
  if (weave() == 2) line = kernel::weave(first, row(k + 1));
  if (weave() == 4) {
    const Value even = kernel::weave(first, row(k + 2));
    const Value second = row(k + 1);
    line = kernel::weave(even, kernel::weave(second, row(k + 3)));
  }
  right.at(k, column).store(line);
}

Address Multiplier::element_of(const Matrix& right, Value k, Value column) const {
  return right.at(k / weave() * weave(), column) + k % weave();
}

RegisterTile::RegisterTile(kernel::Builder& builder, int rows, int vectors, int lanes)
    : builder_(builder), multiplier_{builder.kernel().atom()}, rows_(rows), vectors_(vectors), lanes_(lanes) {
  for (int index = 0; index < rows / multiplier_.rows() * vectors; ++index) {
    sums_.emplace_back(multiplier_.atom ? builder.zero_sums() : builder.constant(0, lanes));
  }
}

void RegisterTile::add_product(const Matrix& left, const Matrix& right, Term depth, Address ahead, int pace) const {
  // Two steps a trip halve the loop's own instructions. More would only cost compile time.
  const int step = multiplier_.depth();
  const int trip = depth.is_literal() && depth.integer % (2 * step) == 0 ? 2 * step : step;
  builder_.loop(0, depth, trip, [&](Value k) {
    for (int64_t line = 0; line < trip * pace; line += multiplier_.line()) (ahead + k * pace + line).prefetch();
    for (int done = 0; done < trip; done += step) add_outer_product(left, right, k + done);
  });
}

void RegisterTile::add_outer_product(const Matrix& left, const Matrix& right, Value k) const {
  const bool has_atom = multiplier_.atom.has_value();
  std::vector<Value> columns(vectors_);
  for (int vector = 0; vector < vectors_; ++vector) {
    const Address from = right.at(k, vector * lanes_);
    columns[vector] =
        has_atom ? from.load_fragment(Scalar::Right, multiplier_.weave() * right.row_stride) : from.load(lanes_);
  }
  Value factor;
  for_registers([&](const Variable& sums, int row, int column) {
    if (column == 0) {
      const Address from = left.at(row, k);
      factor = has_atom ? from.load_fragment(Scalar::Left, left.row_stride) : splat(from.load(), lanes_);
    }
    const Value other = columns[column / lanes_];
    sums.set(has_atom ? matrix_multiply_add(factor, other, sums.get()) : multiply_add(factor, other, sums.get()));
  });
}

void RegisterTile::for_registers(const std::function<void(const Variable&, int, int)>& body) const {
  for (int index = 0; index < std::ssize(sums_); ++index) {
    body(sums_[index], index / vectors_ * multiplier_.rows(), index % vectors_ * lanes_);
  }
}

void RegisterTile::load(const Matrix& from) const {
  for_registers([&](const Variable& sums, int row, int column) {
    const Address at = from.at(row, column);
    sums.set(multiplier_.atom ? at.load_fragment(Scalar::Sums, from.row_stride) : at.load(lanes_));
  });
}

void RegisterTile::store(const Matrix& to) const {
  for_registers([&](const Variable& sums, int row, int column) {
    const Address at = to.at(row, column);
    if (multiplier_.atom) return at.store_fragment(sums.get(), to.row_stride);
    at.store(sums.get());
  });
}

void RegisterTile::add_to(const Matrix& sums, Term factor) const {
  for_registers([&](const Variable& own, int row, int column) {
    const Address at = sums.at(row, column);
    const Value earlier = at.load(lanes_);
    at.store(multiply_add(own.get(), factor, earlier));
  });
}

void RegisterTile::fill(const std::function<Value(int, int)>& value) const {
  for_registers([&](const Variable& sums, int row, int column) { sums.set(value(row, column)); });
}

void RegisterTile::fill(const std::function<Value(int, int)>& value, const Matrix& through) const {
  if (!multiplier_.atom) return fill(value);
  for (int row = 0; row < rows_; ++row) {
    for (int column = 0; column < vectors_ * lanes_; column += lanes_) {
      const Value filled = value(row, column);
      through.at(row, column).store(filled);
    }
  }
  load(through);
}

Value RegisterTile::get(int row, int column, const Matrix& stored) const {
  return multiplier_.atom ? stored.at(row, column).load(lanes_) : get(row, column / lanes_);
}

}  // namespace sfumato::schedule::cpu
