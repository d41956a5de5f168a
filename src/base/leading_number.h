#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sfumato {

/// The decimal number that `text` starts with, after any blanks. Nothing if there is none, or it does not fit.
template <std::unsigned_integral Integer = uint64_t>
std::optional<Integer> leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  Integer number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace sfumato
