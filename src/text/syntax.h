#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "text/unicode.h"

namespace sfumato::text {

// What the stages of reading a prompt share. Each mark of the syntax is ASCII, so they work on UTF-8's bytes.

inline constexpr size_t kMaxPromptBytes = 65536;
/// Brackets that are open at once.
inline constexpr size_t kMaxNesting = 64;
/// Of any weight, of either sign, after nesting has multiplied it.
inline constexpr double kMaxWeight = 1000;

/// Who reads a prompt, and what messages call it.
struct Reader {
  const Unicode& unicode;
  std::string_view flag = "--prompt";

  /// Fails, saying that the prompt `does` something that no prompt may, and how to `mend` it.
  [[noreturn]] void refuse(std::string_view does, std::string_view mend) const;
  void check_nesting(size_t open_brackets) const;
  void check_weight(double weight) const;

  /// Whether a word could end here: the two characters that meet at `position` are not both letters or digits.
  bool is_boundary(std::string_view text, size_t position) const;
  /// Where `word` next stands on its own, not even joined by an underscore, from `from` on; or npos.
  size_t find_keyword(std::string_view text, std::string_view word, size_t from = 0) const;
};

inline constexpr std::string_view kBlanks = " \t\n\v\f\r";

/// A sign, digits and a point, with any blanks round them. Nothing if `text` is anything else.
std::optional<double> read_decimal(std::string_view text);

}  // namespace sfumato::text
