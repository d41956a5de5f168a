#include "adapters/branch.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sfumato::adapters {
namespace {

class Dense final : public Delta {
 public:
  explicit Dense(std::vector<float> values) : values_(std::move(values)) {}

  void add_to(int64_t first, std::span<float> values) const override {
    for (size_t i = 0; i < values.size(); ++i) values[i] += values_[first + i];
  }

 private:
  std::vector<float> values_;
};

/// The power of two to move from `down` to `up` that makes them about as large. Factors are held as f16, and with a
/// small alpha `up` would be subnormal there.
float balance_of(const LowRankFactors& product) {
  const auto exponent_of = [](const std::vector<float>& values) {
    float largest = 0;
    for (const float value : values) largest = std::max(largest, std::abs(value));
    return std::isnormal(largest) ? std::ilogb(largest) : 0;
  };
  return std::ldexp(1.0F, (exponent_of(product.down) - exponent_of(product.up)) / 2);
}

}  // namespace

std::unique_ptr<const Delta> stack_factors(std::span<const LowRankFactors> products, Factor factor) {
  size_t rank = 0;
  for (const LowRankFactors& product : products) rank += product.rank;
  rank = round_up(rank, kRankStep);
  const size_t rows = products[0].up.size() / products[0].rank;
  const size_t columns = products[0].down.size() / products[0].rank;

  std::vector<float> values(rank * (factor == Factor::Up ? rows : columns));
  for (size_t first = 0; const LowRankFactors& product : products) {
    const float balance = balance_of(product);
    if (factor == Factor::Down) {
      std::ranges::transform(product.down, &values[first * columns], [&](float value) { return value / balance; });
    } else {
      for (size_t at = 0; at < product.up.size(); ++at) {
        values[at / product.rank * rank + first + at % product.rank] = product.up[at] * balance;
      }
    }
    first += product.rank;
  }
  return std::make_unique<Dense>(std::move(values));
}

}  // namespace sfumato::adapters
