#pragma once

#include <optional>

#include "raster/image.h"

// How alike two images of one size are. Every channel counts the same.
namespace sfumato::raster {

/// The peak signal-to-noise ratio, in decibels. Infinite if they are the same.
double psnr(const Image& a, const Image& b);

/// Wang et al., "Image Quality Assessment: From Error Visibility to Structural Similarity": the mean over every whole
/// 11x11 window, weighted by a Gaussian of deviation 1.5. Nothing for images that hold no window.
std::optional<double> ssim(const Image& a, const Image& b);

/// How far apart each pair of bytes is, times `gain`.
Image difference(const Image& a, const Image& b, int gain);

}  // namespace sfumato::raster
