#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sfumato::server {

/// Whose names a route's fields have, and whose form its errors. Sfumato's own routes follow AUTOMATIC1111.
enum class Dialect : uint8_t { Automatic1111, OpenAi };

inline Dialect dialect_of(std::string_view path) {
  return path.starts_with("/v1/") ? Dialect::OpenAi : Dialect::Automatic1111;
}

/// The library's messages name the command line's flags. This names the fields that stand for them.
std::string with_field_names(std::string_view message, Dialect dialect);

/// A client's text for a message or the log: in quotation marks, on one line, and cut short if it is long.
std::string shown(std::string_view text);

}  // namespace sfumato::server
