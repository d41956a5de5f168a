#pragma once

#include "raster/image.h"

namespace sfumato::raster {

/// OpenCV's `Canny` with its defaults, to the byte: a grey image of white edges on black. An edge starts where the
/// gradient exceeds `high`, and goes on while it exceeds `low`. The channel with the steepest gradient counts.
Image canny(const Image& image, double low = 100, double high = 200);

}  // namespace sfumato::raster
