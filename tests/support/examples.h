#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/random_graph.h"

namespace sfumato::test {

/// A graph that can be made at any size. `size` has no channels.
struct Pattern {
  std::string name;
  std::function<graph::NodeId(RandomGraph&, Shape size)> build;
  DType stored = DType::F16;
  /// Of `relative_error`.
  double tolerance = 2e-5;
  /// Whether its values are within f16's range, and rounding them to 16 bits leaves the result nearly the same.
  bool suits_halves = true;

  Example at(Shape size, unsigned seed = 1) const;
};

/// Between them, every op, in every way that it fuses in a model, and at widths that suit no vector.
const std::vector<Pattern>& patterns();
const Pattern& pattern(std::string_view name);

/// A Conv and a Linear on quantised weights, each with a LoRA's branch of this rank.
Example with_branches(Shape size, int64_t rank);

}  // namespace sfumato::test
