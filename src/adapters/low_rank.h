#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/deltas.h"

namespace sfumato::adapters {

/// The product of a tall matrix and a wide one, which is never stored.
///
/// Each element is summed from zero in the order of the rank, and only then added. So the bits depend neither on the
/// processor's vectors nor on how the rows are divided among threads.
class LowRank final : public Delta {
 public:
  /// Both are row-major: `up` has `rank` columns, and `down` has `rank` rows.
  LowRank(std::vector<float> up, std::span<const float> down, size_t rank);

  void add_to(int64_t first, std::span<float> values) const override;

 private:
  size_t rank_;
  size_t columns_;
  std::vector<float> up_;
  /// `down` as [panel][rank][a cache line of columns], filled up with zeros.
  std::vector<float> panels_;
};

}  // namespace sfumato::adapters
