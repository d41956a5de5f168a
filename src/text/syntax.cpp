#include "text/syntax.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace sfumato::text {
namespace {

constexpr size_t kLongestCharacter = 4;

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

/// Of the character that has a byte at `position`.
bool is_alphanumeric(const Unicode& unicode, std::string_view text, size_t position) {
  size_t begin = position;
  while (begin > 0 && position - begin + 1 < kLongestCharacter && continues_character(text[begin])) --begin;
  size_t end = position + 1;
  while (end < text.size() && end - begin < kLongestCharacter && continues_character(text[end])) ++end;
  const Unicode::Kind kind = unicode.kind(unicode.normalize(text.substr(begin, end - begin)).front());
  return kind == Unicode::Kind::Letter || kind == Unicode::Kind::Number;
}

}  // namespace

void Reader::refuse(std::string_view does, std::string_view mend) const {
  fail(Fault::Input, "{} {}. {}, or give --literal-prompt to read it as plain words.", flag, does, mend);
}

void Reader::check_nesting(size_t open_brackets) const {
  if (open_brackets <= kMaxNesting) return;
  refuse(fmt::format("has more than {} brackets open at once", kMaxNesting), "Close some, write them as \\( and \\[");
}

void Reader::check_weight(double weight) const {
  if (std::abs(weight) <= kMaxWeight) return;
  refuse(fmt::format("has a weight of {:g}, and the limit is {}", weight, kMaxWeight), "Use one near 1");
}

bool Reader::is_boundary(std::string_view text, size_t position) const {
  if (position == 0 || position >= text.size()) return true;
  return !is_alphanumeric(unicode, text, position - 1) || !is_alphanumeric(unicode, text, position);
}

size_t Reader::find_keyword(std::string_view text, std::string_view word, size_t from) const {
  for (size_t at = text.find(word, from); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    const bool is_joined = text.substr(0, at).ends_with('_') || text.substr(end).starts_with('_');
    if (!is_joined && is_boundary(text, at) && is_boundary(text, end)) return at;
  }
  return std::string_view::npos;
}

std::optional<double> read_decimal(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.find_first_not_of(".0123456789") != std::string_view::npos) return std::nullopt;
  if (std::ranges::count(text, '.') > 1 || text.empty() || text == ".") return std::nullopt;

  // libc++ has no from_chars for doubles. Up to 15 digits these two are exact, so their quotient rounds correctly.
  double digits = 0;
  double unit = 1;
  bool is_fraction = false;
  for (const char character : text) {
    if (character == '.') {
      is_fraction = true;
    } else if (unit < 1e22) {
      digits = digits * 10 + (character - '0');
      unit *= is_fraction ? 10 : 1;
    }
  }
  return (is_negative ? -digits : digits) / unit;
}

}  // namespace sfumato::text
