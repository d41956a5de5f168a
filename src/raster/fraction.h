#pragma once

#include <cstdint>

namespace sfumato::raster {

/// Rounds to nearest. A product of two bytes, each a fraction of 255, comes back to a byte this way.
constexpr uint8_t divide_by_255(unsigned product) { return static_cast<uint8_t>((product + 127) / 255); }

}  // namespace sfumato::raster
