#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/syntax.h"

namespace sfumato::text {

/// The different texts that one prompt may turn into.
inline constexpr size_t kMaxVersions = 64;

/// What the `when` of `[a:b:when]` is measured against.
struct Timeline {
  int64_t steps = 1;
  /// Those of the first pass, if this is the second. Whole numbers then count on from there, and fractions from 1.0.
  int64_t earlier_steps = 0;
};

struct Versions {
  /// Distinct, in order of first use.
  std::vector<std::string> texts;
  /// For each step, an index into them.
  std::vector<size_t> at_step;
};

/// Resolves `[a:b:when]`, `[b:when]`, `[a::when]` and `[a|b]`, and leaves all other brackets as they are. Time grows
/// as the text's length times the steps.
Versions read_edits(std::string_view text, const Timeline& timeline, const Reader& reader);

}  // namespace sfumato::text
