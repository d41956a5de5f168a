#pragma once

#include <cstdint>

#include "pipeline/request.h"

namespace sfumato::pipeline {

/// A mask's pixel from this value up is repainted. Those below only soften the edge.
inline constexpr uint8_t kRepainted = 128;

/// How much of each of the photo's pixels the mask replaces, before any blur. Fails if it has another shape than the
/// photo, or marks nothing.
raster::Image coverage_of(const Mask& mask, const raster::Image& photo);

/// The part of the photo that --only-masked draws: all that the mask will change and its padding, grown to the shape
/// of `width` by `height` as far as the photo allows.
raster::Rect surroundings_of(const Mask& mask, const raster::Image& photo, int64_t width, int64_t height);

}  // namespace sfumato::pipeline
