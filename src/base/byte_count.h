#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace sfumato {

/// For people, such as "2.50 GiB".
inline std::string format_bytes(uint64_t bytes) {
  const auto in_units = [&](int bits) { return static_cast<double>(bytes) / static_cast<double>(uint64_t{1} << bits); };
  if (in_units(30) >= 1) return fmt::format("{:.2f} GiB", in_units(30));
  if (in_units(20) >= 1) return fmt::format("{:.1f} MiB", in_units(20));
  if (in_units(10) >= 1) return fmt::format("{:.1f} KiB", in_units(10));
  return fmt::format("{} B", bytes);
}

}  // namespace sfumato
