#pragma once

#include "raster/image.h"

namespace sfumato::raster {

/// Pillow's `GaussianBlur`, to the byte: three box blurs each way, so a wide one takes no longer than a narrow one.
/// `deviation` is in pixels, and nothing spreads further than three times that, plus three.
Image blur(Image image, double deviation);

}  // namespace sfumato::raster
