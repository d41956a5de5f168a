#include "image/mask.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace sfumato::image {
namespace {

using raster::kRgb;
using Pixel = std::span<const uint8_t>;

constexpr int kHalf = 128;
/// How far lossy compression moves a flat colour.
constexpr int kNoise = 32;

int brightness(Pixel pixel) { return std::ranges::max(pixel.first(kRgb)); }
int colourfulness(Pixel pixel) { return brightness(pixel) - std::ranges::min(pixel.first(kRgb)); }

template <typename Measure>
raster::Image measured(const raster::Image& picture, const Measure& measure) {
  raster::Image grey = raster::Image::filled(picture.width, picture.height, raster::kGrey);
  for (int64_t index = 0; index < picture.pixels(); ++index) {
    grey.bytes[index] = measure(Pixel(picture.bytes).subspan(index * picture.channels, picture.channels));
  }
  return grey;
}

/// A layer at half opacity, or a dark red, marks as fully as white does.
raster::Image at_full_strength(raster::Image grey) {
  const int most = std::max<int>(std::ranges::max(grey.bytes), 1);
  for (uint8_t& value : grey.bytes) value = (255 * value + most / 2) / most;
  return grey;
}

Mask from_colours(const raster::Image& picture) {
  raster::Image bright = measured(picture, brightness);
  raster::Image coloured = measured(picture, colourfulness);
  if (std::ranges::max(coloured.bytes) < kHalf) return {std::move(bright), Marking::Bright};
  const raster::Image white = measured(picture, [](Pixel pixel) { return std::ranges::min(pixel.first(kRgb)); });
  const auto black_pixels = std::ranges::count_if(bright.bytes, [](int value) { return value < kNoise; });
  const auto white_pixels = std::ranges::count_if(white.bytes, [](int value) { return value > 255 - kNoise; });
  if (white_pixels > black_pixels) return {at_full_strength(std::move(coloured)), Marking::Coloured};
  return {at_full_strength(std::move(bright)), Marking::Bright};
}

Mask from_alpha(const raster::Image& picture, const raster::Image& alpha) {
  const auto most_opaque = std::ranges::max_element(alpha.bytes);
  const Pixel paint = Pixel(picture.bytes).subspan((most_opaque - alpha.bytes.begin()) * picture.channels, kRgb);
  int64_t visible = 0;
  int64_t painted = 0;
  int64_t black_or_white = 0;
  for (size_t at = 0; at < picture.bytes.size(); at += picture.channels) {
    const Pixel pixel = Pixel(picture.bytes).subspan(at, picture.channels);
    if (2 * pixel.back() < *most_opaque) continue;
    ++visible;
    painted += std::ranges::equal(pixel.first(kRgb), paint, [](int a, int b) { return std::abs(a - b) < kNoise; });
    black_or_white += brightness(pixel) < kNoise || brightness(pixel) - colourfulness(pixel) > 255 - kNoise;
  }
  if (painted == visible) return {at_full_strength(alpha), Marking::Opaque};
  // An ordinary mask that does not cover its canvas. Soft edges are the rest.
  if (100 * black_or_white >= 98 * visible) return from_colours(raster::to_rgb(picture, 0));
  return {raster::invert(alpha), Marking::Transparent};
}

}  // namespace

Mask mask_of(const raster::Image& picture) {
  const raster::Image alpha = raster::alpha_of(picture);
  const auto [least, most] = std::ranges::minmax(alpha.bytes);
  return 2 * least < most ? from_alpha(picture, alpha) : from_colours(picture);
}

}  // namespace sfumato::image
