#include "adapters/pattern.h"

#include <cstdint>

namespace sfumato::adapters {

/// Reads an expression once. Each rule takes the places where its part may start, and gives those where it may end.
class PatternSubject::Matcher {
 public:
  Matcher(const PatternSubject& subject, std::string_view pattern) : subject_(subject), rest_(pattern) {}

  Places alternatives(Places starts, int depth) {
    Places ends;
    do {
      Places at = starts;
      while (understood_ && !rest_.empty() && rest_[0] != '|' && rest_[0] != ')') at = term(at, depth);
      ends |= at;
    } while (take("|"));
    return ends;
  }

  bool understood_all() const { return understood_ && rest_.empty(); }

 private:
  static constexpr int kMaxDepth = 16;

  Places term(Places starts, int depth) {
    if (take("^")) return starts & Places(1);
    if (take("$")) return starts & subject_.end_;
    if (take("(?:") || take("(")) {
      if (depth == kMaxDepth) return refuse();
      const Places ends = alternatives(starts, depth + 1);
      if (!take(")")) return refuse();
      return take("?") ? starts | ends : ends;
    }
    const Places allowed = one_character();
    const auto step = [&](Places from) { return (from & allowed) << 1; };
    Places ends = step(starts);
    if (take("?")) return starts | ends;
    const bool is_optional = take("*");
    if (!is_optional && !take("+")) return ends;
    for (Places more = ends; more.any(); more = step(more)) ends |= more;
    return is_optional ? starts | ends : ends;
  }

  Places one_character() {
    if (take(".")) return subject_.anywhere_;
    if (!take("[")) return std::string_view("*+?{").find(rest_[0]) == std::string_view::npos ? member() : refuse();
    const bool is_negated = take("^");
    Places places;
    while (!take("]")) {
      if (rest_.empty()) return refuse();
      if (rest_.size() > 2 && rest_[1] == '-' && rest_[2] != ']') {
        places |= range(rest_[0], rest_[2]);
        rest_.remove_prefix(3);
      } else {
        places |= member();
      }
    }
    return is_negated ? subject_.anywhere_ & ~places : places;
  }

  /// A character or an escape.
  Places member() {
    if (take("\\d")) return range('0', '9');
    if (take("\\w")) return range('0', '9') | range('A', 'Z') | range('a', 'z') | range('_', '_');
    if (take("\\") && (rest_.empty() || (rest_[0] != '.' && rest_[0] != '_' && rest_[0] != '-'))) return refuse();
    const char character = rest_[0];
    rest_.remove_prefix(1);
    return range(character, character);
  }

  Places range(uint8_t first, uint8_t last) const {
    Places places;
    for (int byte = first; byte <= last; ++byte) places |= subject_.places_[byte];
    return places;
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  Places refuse() {
    understood_ = false;
    rest_ = {};
    return {};
  }

  const PatternSubject& subject_;
  std::string_view rest_;
  bool understood_ = true;
};

PatternSubject::PatternSubject(std::string_view name) {
  if (name.size() >= end_.size()) return;
  for (size_t at = 0; at < name.size(); ++at) places_[static_cast<uint8_t>(name[at])][at] = anywhere_[at] = true;
  end_[name.size()] = true;
}

std::optional<bool> PatternSubject::matches(std::string_view pattern) const {
  Matcher matcher(*this, pattern);
  const Places ends = matcher.alternatives(Places(1) | places_['.'] << 1, 0);
  if (!matcher.understood_all()) return std::nullopt;
  return (ends & end_).any();
}

}  // namespace sfumato::adapters
