#include "adapters/low_rank.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/shape.h"

namespace sfumato::adapters {
namespace {

constexpr size_t kPanelColumns = 16;
/// With two vectors to a row, the sums take half of x86's sixteen registers.
constexpr size_t kTileRows = 4;
/// The rows that use a panel while it is in the first cache. More would outrun the prefetcher.
constexpr size_t kBlockRows = 16;

struct Product {
  const float* up;
  const float* panels;
  float* values;
  size_t rows;
  size_t columns;
  size_t rank;
};

// These are always inlined, so that they are compiled for the instructions that their caller may use.

template <size_t kLanes, size_t kRows>
[[gnu::always_inline]] inline void add_tile(const Product& product, size_t row, size_t column, size_t columns) {
  using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;
  const size_t rank = product.rank;
  const float* up = product.up + row * rank;
  const float* down = product.panels + column / kPanelColumns * kPanelColumns * rank + column % kPanelColumns;

  Vector sums[kRows][2] = {};
  for (size_t k = 0; k < rank; ++k) {
    Vector line[2];
    std::memcpy(line, down + k * kPanelColumns, sizeof line);
#pragma GCC unroll 4
    for (size_t i = 0; i < kRows; ++i) {
      sums[i][0] += up[i * rank + k] * line[0];
      sums[i][1] += up[i * rank + k] * line[1];
    }
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kRows; ++i) {
    float* values = product.values + (row + i) * product.columns + column;
    Vector line[2] = {};
    std::memcpy(line, values, columns * sizeof(float));
    line[0] += sums[i][0];
    line[1] += sums[i][1];
    std::memcpy(values, line, columns * sizeof(float));
  }
}

template <size_t kLanes>
[[gnu::always_inline]] inline void add_strip(const Product& product, size_t row, size_t column, size_t columns) {
  const size_t end = std::min(product.rows, row + kBlockRows);
  for (; row + kTileRows <= end; row += kTileRows) add_tile<kLanes, kTileRows>(product, row, column, columns);
  for (; row < end; ++row) add_tile<kLanes, 1>(product, row, column, columns);
}

template <size_t kLanes>
[[gnu::always_inline]] inline void add_product(Product product) {
  constexpr size_t kColumns = 2 * kLanes;
  for (size_t row = 0; row < product.rows; row += kBlockRows) {
    size_t column = 0;
    for (; column + kColumns <= product.columns; column += kColumns) add_strip<kLanes>(product, row, column, kColumns);
    if (column < product.columns) add_strip<kLanes>(product, row, column, product.columns - column);
  }
}

#ifdef __x86_64__
[[gnu::target("avx")]] void add_product_with_avx(const Product& product) { add_product<8>(product); }
#endif

}  // namespace

LowRank::LowRank(std::vector<float> up, std::span<const float> down, size_t rank)
    : rank_(rank), columns_(down.size() / rank), up_(std::move(up)), panels_(round_up(columns_, kPanelColumns) * rank) {
  for (size_t k = 0; k < rank; ++k) {
    for (size_t column = 0; column < columns_; column += kPanelColumns) {
      std::copy_n(&down[k * columns_ + column], std::min(kPanelColumns, columns_ - column),
                  &panels_[column * rank + k * kPanelColumns]);
    }
  }
}

void LowRank::add_to(int64_t first, std::span<float> values) const {
  const size_t row = first / columns_;
  const size_t rows = values.size() / columns_;
  ensure(first % columns_ == 0 && values.size() % columns_ == 0 && row + rows <= up_.size() / rank_,
         "a delta was asked for other than its rows");
  const Product product{up_.data() + row * rank_, panels_.data(), values.data(), rows, columns_, rank_};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) return add_product_with_avx(product);
#endif
  add_product<4>(product);
}

}  // namespace sfumato::adapters
