#include "schedule/quantised_weight.h"

#include <algorithm>
#include <vector>

#include "base/quantisation.h"

namespace sfumato::schedule {

using kernel::Field;
using kernel::Term;
using kernel::Value;

QuantisedWeight::QuantisedWeight(kernel::Address words, const WeightRecipe& recipe)
    : words_(words),
      codes_(recipe.dtype == DType::Q8 ? Field::I8 : Field::I4),
      columns_(recipe.columns),
      taps_(std::max<int64_t>(recipe.taps, 1)),
      rows_in_unit_(std::max<int64_t>(recipe.panel, 1)),
      unit_bits_(8 * static_cast<int64_t>(recipe.bytes_of_rows(rows_in_unit_))) {}

Value QuantisedWeight::code_index(Value unit, Value column) const {
  const Value start = unit * (unit_bits_ / bits_of(codes_));
  return start + column * rows_in_unit_;
}

Value QuantisedWeight::scale_index(Value unit, Value column) const {
  constexpr int kBits = bits_of(Field::F16);
  const Value start = unit * (unit_bits_ / kBits) + columns_ * rows_in_unit_ * bits_of(codes_) / kBits;
  return start + column / kBlockSize * rows_in_unit_;
}

Value QuantisedWeight::load_line(Value panel, Value column, Term first, int lanes) const {
  const Value codes = (words_ + code_index(panel, column) + first).load(codes_, lanes);
  return codes * (words_ + scale_index(panel, column) + first).load(Field::F16, lanes);
}

void QuantisedWeight::prefetch_line(Value panel, Value column) const {
  const auto in_word = [](Field field) { return bits_of(Field::Whole) / bits_of(field); };
  (words_ + code_index(panel, column) / in_word(codes_)).prefetch();
  (words_ + scale_index(panel, column) / in_word(Field::F16)).prefetch();
}

int64_t QuantisedWeight::columns_in(int64_t bytes) const {
  return std::max<int64_t>(8 * bytes / (rows_in_unit_ * bits_of(codes_)), 1);
}

Value QuantisedWeight::load_run(Value row, Value first, int lanes) const {
  const Value codes = (words_ + code_index(row, first)).load(codes_, lanes);
  const auto scale_of = [&](Value column) { return (words_ + scale_index(row, column)).load(Field::F16, 1); };
  if (taps_ == 1) return codes * scale_of(first);

  // Blocks follow the file's order, in which a filter's taps lie between its inputs. So a run may cross into another.
  const int64_t inputs = columns_ / taps_;
  const Value tap = first / inputs;
  const Value column = first % inputs * taps_ + tap;
  std::vector<Value> scales(lanes);
  for (int lane = 0; lane < lanes; ++lane) scales[lane] = scale_of(column + lane * taps_);
  return codes * join(scales);
}

}  // namespace sfumato::schedule
