#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.h"
#include "raster/image.h"

namespace sfumato::raster {

enum class Filter : uint8_t { Nearest, Bilinear, Bicubic, Lanczos };

/// Pillow 13's `resize`, to the byte. Filters widen when shrinking, and colours are weighted by alpha.
Image resize(const Image& image, int64_t width, int64_t height, Filter filter);

/// The modes of PyTorch's `interpolate`. The last two are with `antialias=True`.
enum class Interpolation : uint8_t {
  Nearest,
  NearestExact,
  Bilinear,
  Bicubic,
  AntialiasedBilinear,
  AntialiasedBicubic
};

/// PyTorch's `interpolate` to a size, without aligned corners, on a batch whose channels are last.
std::vector<float> interpolate(std::span<const float> values, const Shape& shape, int64_t width, int64_t height,
                               Interpolation mode);

}  // namespace sfumato::raster
