#include "raster/blur.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace sfumato::raster {
namespace {

constexpr int kPasses = 3;
/// Weights are in fixed point, so that a sum of bytes just fits 32 bits.
constexpr int kPoint = 24;
/// Beyond this the weights would have too few bits.
constexpr double kMostDeviation = 10'000;

/// Gwosdek et al., "Theoretical Foundations of Gaussian Convolution by Extended Box Filtering": a box, and a lesser
/// weight for the pixel just past each end, which lets it have any variance.
struct ExtendedBox {
  explicit ExtendedBox(float variance) {
    const float whole = std::floor((std::sqrt(12 * variance + 1) - 1) / 2);
    const float fraction =
        (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) * (whole + 1)));
    const float reach = whole + fraction;
    radius = static_cast<uint32_t>(reach);
    inner = static_cast<uint32_t>((1 << kPoint) / (2 * reach + 1));
    outer = ((1 << kPoint) - (2 * radius + 1) * inner) / 2;
  }

  uint32_t radius;
  uint32_t inner;
  uint32_t outer;
};

/// Slides the box down every column at once. The top and bottom rows repeat.
void blur_columns(const Image& from, const ExtendedBox& box, Image& to) {
  const auto row = [&](int64_t y) { return from.at(0, std::clamp<int64_t>(y, 0, from.height - 1)); };
  const int64_t radius = box.radius;
  std::vector<uint32_t> sums(from.width * from.channels);
  for (int64_t y = -radius - 1; y < radius; ++y) {
    const uint8_t* entering = row(y);
    for (uint32_t& sum : sums) sum += *entering++;
  }
  for (int64_t y = 0; y < from.height; ++y) {
    const uint8_t* above = row(y - radius - 1);
    const uint8_t* entering = row(y + radius);
    const uint8_t* below = row(y + radius + 1);
    uint8_t* out = to.at(0, y);
    for (uint32_t& sum : sums) {
      sum += *entering++ - *above;
      *out++ = (sum * box.inner + (*above++ + *below++) * box.outer + (1 << (kPoint - 1))) >> kPoint;
    }
  }
}

/// Works through bands of rows, so that what it reads stays in the cache.
void transpose(const Image& from, Image& to) {
  constexpr int64_t kBand = 64;
  to.width = from.height;
  to.height = from.width;
  const int64_t channels = from.channels;
  const int64_t step = from.width * channels;
  for (int64_t top = 0; top < from.height; top += kBand) {
    const int64_t rows = std::min(kBand, from.height - top);
    for (int64_t x = 0; x < from.width; ++x) {
      const uint8_t* column = from.at(x, top);
      uint8_t* row = to.at(top, x);
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t y = 0; y < rows; ++y) row[y * channels + c] = column[y * step + c];
      }
    }
  }
}

}  // namespace

Image blur(Image image, double deviation) {
  ensure(deviation >= 0, "a blur cannot have the deviation {}", deviation);
  if (deviation == 0 || image.empty()) return image;
  const auto single = static_cast<float>(std::min(deviation, kMostDeviation));
  const ExtendedBox box(single * single / kPasses);
  Image other = image;
  for (int axis = 0; axis < 2; ++axis) {
    transpose(image, other);
    std::swap(image.width, image.height);
    for (int pass = 0; pass < kPasses; ++pass) {
      if (pass > 0) std::swap(image, other);
      blur_columns(other, box, image);
    }
  }
  return image;
}

}  // namespace sfumato::raster
