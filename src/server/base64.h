#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sfumato::server {

std::string to_base64(std::span<const std::byte> bytes);

/// Takes either alphabet, with or without line breaks and padding. Nothing if it is anything else.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace sfumato::server
