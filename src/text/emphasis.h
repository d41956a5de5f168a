#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/syntax.h"

namespace sfumato::text {

struct Phrase {
  std::string text;
  double weight = 1;

  bool operator==(const Phrase&) const = default;
};

/// What lies between two BREAKs. Neighbours differ in weight.
using Section = std::vector<Phrase>;

/// Words with their weights, and no syntax left.
struct Wording {
  /// At least one.
  std::vector<Section> sections;
  /// If so, its weight ran to the end.
  bool has_unclosed_bracket = false;
};

/// Reads `(more)`, `[less]`, `(exactly:1.3)`, backslashes and BREAK. A bracket that closes nothing is text.
Wording read_emphasis(std::string_view text, const Reader& reader);

}  // namespace sfumato::text
