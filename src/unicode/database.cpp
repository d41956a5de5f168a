#include "unicode/database.h"

#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/error.h"

namespace sfumato::unicode {
namespace {

constexpr char32_t kReplacementCharacter = 0xfffd;

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Removes the first character; or, if there is none, the first byte.
std::optional<char32_t> take_character(std::string_view& bytes) {
  utf8proc_int32_t character = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(bytes_of(bytes), std::ssize(bytes), &character);
  bytes.remove_prefix(length > 0 ? length : 1);
  return length > 0 ? std::optional<char32_t>(character) : std::nullopt;
}

void require_utf8(std::string_view text) {
  if (!is_utf8(text)) {
    fail(Fault::Input, "the text \"{:.60}\" is not UTF-8. Convert it, or set the terminal to UTF-8.",
         repair_utf8(text));
  }
}

std::string compose(std::string_view utf8) {
  require_utf8(utf8);
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(bytes_of(utf8), std::ssize(utf8), &composed,
                                               static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(composed, &std::free);
  if (length < 0) fail(Fault::Environment, "cannot normalise text: {}", utf8proc_errmsg(length));
  return {composed, composed + length};
}

class Database final : public text::Unicode {
 public:
  std::u32string normalize(std::string_view utf8) const override {
    std::u32string lowered;
    for (const char32_t character : from_utf8(compose(utf8))) {
      lowered += static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(character)));
      // The one character whose lower case is two, which utf8proc's mapping cannot say: I with a dot keeps the dot.
      if (character == U'\u0130') lowered += U'\u0307';
    }
    return lowered;
  }

  std::string to_utf8(std::u32string_view text) const override { return unicode::to_utf8(text); }

  Kind kind(char32_t character) const override {
    if ((character >= U'\t' && character <= U'\r') || character == 0x85) return Kind::Space;
    switch (utf8proc_category_string(static_cast<utf8proc_int32_t>(character))[0]) {
      case 'Z': return Kind::Space;
      case 'L': return Kind::Letter;
      case 'N': return Kind::Number;
      default: return Kind::Other;
    }
  }
};

}  // namespace

const text::Unicode& database() {
  static const Database instance;
  return instance;
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!take_character(bytes)) return false;
  }
  return true;
}

std::string repair_utf8(std::string_view bytes) {
  std::u32string text;
  while (!bytes.empty()) text += take_character(bytes).value_or(kReplacementCharacter);
  return to_utf8(text);
}

std::u32string from_utf8(std::string_view utf8) {
  require_utf8(utf8);
  std::u32string text;
  while (!utf8.empty()) text += *take_character(utf8);
  return text;
}

std::string to_utf8(std::u32string_view text) {
  std::string utf8;
  std::array<utf8proc_uint8_t, 4> bytes{};
  for (const char32_t character : text) {
    const utf8proc_ssize_t length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(character), bytes.data());
    utf8.append(bytes.begin(), bytes.begin() + length);
  }
  return utf8;
}

}  // namespace sfumato::unicode
