#pragma once

#include <string>
#include <string_view>

namespace sfumato::text {

/// What the tokenizer needs from the Unicode database. The host has one already, so the core carries none.
class Unicode {
 public:
  /// The White_Space property, the general categories L and N, and the rest.
  enum class Kind { Space, Letter, Number, Other };

  virtual ~Unicode() = default;

  /// Composes UTF-8 to form NFC, then lower-cases each character without regard to its neighbours.
  /// Fails with Fault::Input on anything but UTF-8.
  virtual std::u32string normalize(std::string_view utf8) const = 0;
  virtual std::string to_utf8(std::u32string_view text) const = 0;
  virtual Kind kind(char32_t character) const = 0;
};

}  // namespace sfumato::text
