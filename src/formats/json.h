#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sfumato::formats {

enum class JsonType : uint8_t { Null, Boolean, Unsigned, Number, String, Array, Object };

/// Is told of each value, containers before their contents. `path` holds the keys and indices that lead to it, and
/// `text` is a scalar as written, or a string's contents.
using JsonVisitor = std::function<void(std::span<const std::string> path, JsonType type, std::string_view text)>;

/// Walks a document without building it, so memory does not grow with its size. Returns what is wrong with it, if
/// anything; nesting deeper than 32 is wrong.
std::optional<std::string> walk_json(std::string_view document, const JsonVisitor& visit);

/// A finite decimal number, whatever the locale.
std::optional<double> parse_number(std::string_view text);

/// As a JSON string. It is also how messages show names taken from files, since it escapes control characters.
std::string json_string(std::string_view text);

}  // namespace sfumato::formats
