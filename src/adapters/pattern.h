#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string_view>

namespace sfumato::adapters {

/// A module's name, to be tried against the regular expressions with which PEFT picks modules. `<regex>` cannot report
/// a bad one without an exception, and may take for ever over a good one.
///
/// Understood are characters, `.`, `\d`, `\w` and `[a-z]`, each perhaps with `*`, `+` or `?`; `^` and `$`; and
/// alternatives in groups, perhaps with `?`. The time is linear in the expression.
class PatternSubject {
 public:
  explicit PatternSubject(std::string_view name);

  /// Whether the expression matches the name from its start, or from after a dot, to its end. Nothing if it is not
  /// understood.
  std::optional<bool> matches(std::string_view pattern) const;

 private:
  class Matcher;
  /// A set of positions in the name. No module of a model has so long a name.
  using Places = std::bitset<128>;

  /// Where each byte stands.
  std::array<Places, 256> places_;
  Places anywhere_;
  Places end_;
};

}  // namespace sfumato::adapters
