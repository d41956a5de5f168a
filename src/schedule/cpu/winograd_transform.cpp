#include "schedule/cpu/winograd_transform.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace sfumato::schedule::cpu {

using kernel::Value;
using Row = std::vector<double>;

namespace {

// The polynomials are evaluated here and at infinity. Points come in pairs of opposite sign, whose rows or columns
// share their sums, and are powers of two, which multiply exactly.
constexpr std::array kPoints{0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5};

/// The coefficients of the product of (x - p) over the first `count` points but `skipped`, padded to count + 1.
Row vanishing_polynomial(int count, int skipped) {
  Row product(count + 1);
  product[0] = 1;
  for (int point = 0; point < count; ++point) {
    if (point == skipped) continue;
    for (int power = count; power >= 0; --power) {
      product[power] = (power > 0 ? product[power - 1] : 0) - kPoints[point] * product[power];
    }
  }
  return product;
}

/// The sum of coefficients times values, over every `step`th from `first`. It starts at a term that needs no multiply.
Value combine(const Row& coefficients, const std::vector<Value>& values, size_t first = 0, size_t step = 1) {
  std::vector<size_t> terms;
  for (size_t index = first; index < values.size(); index += step) {
    if (coefficients[index] != 0) terms.push_back(index);
  }
  if (const auto unit = std::ranges::find(terms, 1.0, [&](size_t i) { return coefficients[i]; }); unit != terms.end()) {
    std::iter_swap(terms.begin(), unit);
  }
  Value sum = coefficients[terms[0]] == 1 ? values[terms[0]] : values[terms[0]] * coefficients[terms[0]];
  for (const size_t index : std::span(terms).subspan(1)) {
    const double factor = coefficients[index];
    sum = factor == 1    ? sum + values[index]
          : factor == -1 ? sum - values[index]
                         : multiply_add(values[index], factor, sum);
  }
  return sum;
}

/// To points: the rows for p and -p are the sum and the difference of one even and one odd part.
std::vector<Value> evaluate(const WinogradTransform::Matrix& matrix, const std::vector<Value>& values) {
  std::vector<Value> result{combine(matrix.front(), values)};
  for (size_t row = 1; row + 1 < matrix.size(); row += 2) {
    const Value even = combine(matrix[row], values, 0, 2);
    const Value odd = combine(matrix[row], values, 1, 2);
    result.push_back(even + odd);
    result.push_back(even - odd);
  }
  result.push_back(combine(matrix.back(), values));
  return result;
}

/// From points: even rows need only the sum of the values at p and -p, and odd rows only their difference.
std::vector<Value> interpolate(const WinogradTransform::Matrix& matrix, const std::vector<Value>& values) {
  std::vector<Value> result;
  for (size_t row = 0; row < matrix.size(); ++row) {
    Row coefficients = matrix[row];
    std::vector<Value> paired = values;
    for (size_t point = 1; point + 1 < values.size(); point += 2) {
      paired[point] = row % 2 == 0 ? values[point] + values[point + 1] : values[point] - values[point + 1];
      coefficients[point + 1] = 0;
    }
    result.push_back(combine(coefficients, paired));
  }
  return result;
}

}  // namespace

WinogradTransform::WinogradTransform(int tile) : output(tile, Row(tile + 2)) {
  ensure(tile == 2 || tile == 4 || tile == 6, "there is no Winograd transform for tiles of {}", tile);
  const int finite = tile + 1;
  for (int point = 0; point < finite; ++point) {
    const double p = kPoints[point];
    input.push_back(vanishing_polynomial(finite, point));
    double scale = 0;
    for (int power = 0; power <= finite; ++power) scale += input.back()[power] * std::pow(p, power);
    filter.push_back({1 / scale, p / scale, p * p / scale});
    for (int power = 0; power < tile; ++power) output[power][point] = std::pow(p, power);
  }
  input.push_back(vanishing_polynomial(finite, -1));
  filter.push_back({0, 0, 1});
  output.back().back() = 1;
}

void emit_transform(const WinogradTransform::Matrix& matrix, const std::function<Value(int, int)>& read,
                    const std::function<void(int, int, Value)>& write) {
  const auto before = static_cast<int>(matrix.front().size());
  const auto after = static_cast<int>(matrix.size());
  const auto apply = after < before ? interpolate : evaluate;
  std::vector<std::vector<Value>> rows(after);
  for (int x = 0; x < before; ++x) {
    std::vector<Value> column(before);
    for (int y = 0; y < before; ++y) column[y] = read(y, x);
    column = apply(matrix, column);
    for (int y = 0; y < after; ++y) rows[y].push_back(column[y]);
  }
  for (int y = 0; y < after; ++y) {
    const std::vector<Value> row = apply(matrix, rows[y]);
    for (int x = 0; x < after; ++x) write(y, x, row[x]);
  }
}

}  // namespace sfumato::schedule::cpu
