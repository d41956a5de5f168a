#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sfumato::unicode {

/// Between two encodings, as iconv names them. Nothing if `bytes` are not valid in the first.
std::optional<std::string> convert(std::string_view bytes, const char* from, const char* to = "UTF-8");

/// The encoding that a byte order mark announces, or null if there is none. The mark converts to U+FEFF.
const char* marked_encoding(std::string_view bytes);

}  // namespace sfumato::unicode
