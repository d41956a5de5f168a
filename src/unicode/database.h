#pragma once

#include <string>
#include <string_view>

#include "text/unicode.h"

namespace sfumato::unicode {

/// The tokenizer's Unicode functions, from utf8proc.
const text::Unicode& database();

bool is_utf8(std::string_view bytes);

/// `bytes` with U+FFFD for whatever is not UTF-8, as a file's name may not be.
std::string repair_utf8(std::string_view bytes);

/// Fails with Fault::Input on anything but UTF-8.
std::u32string from_utf8(std::string_view utf8);
std::string to_utf8(std::u32string_view text);

}  // namespace sfumato::unicode
