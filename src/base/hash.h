#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace sfumato {

/// XXH3's 128 bits: the same on every platform and in every release, and no defence against an attacker.
struct Hash {
  uint64_t high = 0;
  uint64_t low = 0;

  std::string hex() const;
  auto operator<=>(const Hash&) const = default;
};

Hash hash_of(std::span<const std::byte> bytes);
inline Hash hash_of(std::string_view text) { return hash_of(std::as_bytes(std::span(text))); }

}  // namespace sfumato
