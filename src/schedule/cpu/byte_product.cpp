#include "schedule/cpu/byte_product.h"

#include <numeric>

namespace sfumato::schedule::cpu {
namespace {

using kernel::Scalar;

constexpr float kLargestByte = 127;

/// What one unit stands for. It is never so small that its reciprocal overflows, and a NaN comes through.
Value scale_for(Value largest) { return max(1e-30F, largest * (1 / kLargestByte)); }

}  // namespace

ByteProduct::ByteProduct(kernel::Builder& builder, int64_t rows, int tile_rows, int64_t depth, int64_t width)
    : builder_(builder),
      multiplier_{builder.kernel().atom()},
      lanes_(multiplier_.atom->columns),
      tile_rows_(tile_rows),
      depth_(depth),
      width_(width),
      zero_(multiplier_.element() == Scalar::U8 ? 128 : 0) {
  const int64_t stride = spread(depth, multiplier_.line());
  left_ = {builder.scratch("left", rows * stride, multiplier_.element()), stride};
  right_ = multiplier_.right(builder.scratch("right", depth * width, Scalar::I8), width);
  products_ = {builder.scratch("products", tile_rows * width), width};
  row_scales_ = builder.scratch("row_scales", rows);
  column_scales_ = builder.scratch("column_scales", width);
  if (zero_ == 0) return;
  zeros_ = {builder.scratch("zeros", depth, Scalar::U8), stride};
  offsets_ = {builder.scratch("offsets", width), width};
  const int step = multiplier_.depth();
  builder.loop(0, depth, step, [&](Value k) { zeros_.at(0, k).store(builder.constant(zero_, step)); });
}

void ByteProduct::take_row(Value row, Address values) const {
  const auto lanes = static_cast<int>(std::gcd(depth_, lanes_));
  const Variable largest(builder_.constant(0, lanes));
  // Zero, unless a value is not finite. Bytes cannot say so, but their scale can.
  const Variable taint(builder_.constant(0, lanes));
  builder_.loop(0, depth_, lanes, [&](Value k) {
    const Value x = (values + k).load(lanes);
    largest.set(max(abs(x), largest.get()));
    taint.set(multiply_add(x, 0, taint.get()));
  });
  const Value peak = max_lanes(largest.get());
  const Value scale = scale_for(peak + sum_lanes(taint.get()));
  (row_scales_ + row).store(scale);
  const Value reciprocal = 1 / scale;
  builder_.loop(0, depth_, lanes, [&](Value k) {
    const Value scaled = multiply_add((values + k).load(lanes), reciprocal, zero_);
    left_.at(row, k).store(scaled);
  });
}

void ByteProduct::take_panel(const Matrix& weights) const {
  const int weave = multiplier_.weave();
  for (int column = 0; column < width_; column += lanes_) {
    const Variable largest(builder_.constant(0, lanes_));
    builder_.loop(0, depth_, weave, [&](Value first) {
      Value line = abs(weights.at(first, column).load(lanes_));
      for (int k = 1; k < weave; ++k) line = max(line, abs(weights.at(first + k, column).load(lanes_)));
      largest.set(max(line, largest.get()));
    });
    const Value scale = scale_for(largest.get());
    (column_scales_ + column).store(scale);
    const Value reciprocal = 1 / scale;
    builder_.loop(0, depth_, weave, [&](Value first) {
      multiplier_.store_line(right_, first, column,
                             [&](Value k) { return weights.at(k, column).load(lanes_) * reciprocal; });
    });
  }
  if (zero_ != 0) multiply_bytes(zeros_, 1, offsets_);
}

void ByteProduct::multiply(Value row, const Matrix& sums, std::optional<Value> adds) const {
  multiply_bytes(left_.from(row, 0), tile_rows_, products_);
  const auto finish = [&](bool adding) {
    for (int column = 0; column < width_; column += lanes_) {
      const Value column_scale = (column_scales_ + column).load(lanes_);
      const Value offset = zero_ == 0 ? Value() : offsets_.at(0, column).load(lanes_);
      for (int index = 0; index < tile_rows_; ++index) {
        Value product = products_.at(index, column).load(lanes_);
        product = (zero_ == 0 ? product : product - offset) * column_scale;
        const Value row_scale = (row_scales_ + row + index).load();
        const Address sum = sums.at(index, column);
        sum.store(adding ? multiply_add(product, row_scale, sum.load(lanes_)) : product * row_scale);
      }
    }
  };
  if (!adds) return finish(false);
  builder_.when(adds, [&] { finish(true); });
  builder_.when(!*adds, [&] { finish(false); });
}

void ByteProduct::multiply_bytes(const Matrix& left, int rows, const Matrix& to) const {
  const RegisterTile tile(builder_, rows, static_cast<int>(width_ / lanes_), lanes_);
  tile.add_product(left, right_, depth_);
  tile.store(to);
}

}  // namespace sfumato::schedule::cpu
