#include "raster/image.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "raster/fraction.h"

namespace sfumato::raster {
namespace {

void ensure_within(const Image& image, const Rect& area) {
  ensure(std::min({area.x, area.y, area.width, area.height}) >= 0 && area.x + area.width <= image.width &&
             area.y + area.height <= image.height,
         "{}x{} pixels at ({}, {}) are not within {}x{}", area.width, area.height, area.x, area.y, image.width,
         image.height);
}

void ensure_fits(const Image& onto, const Image& from, int64_t x, int64_t y) {
  ensure_within(onto, {x, y, from.width, from.height});
  ensure(from.channels == onto.channels || (from.channels == kRgb && onto.channels == kRgba),
         "{} channels cannot go onto {}", from.channels, onto.channels);
}

void ensure_covers(const Image& mask, const Image& image) {
  ensure(mask.channels == kGrey && mask.width == image.width && mask.height == image.height,
         "a mask is not grey and {}x{}", image.width, image.height);
}

uint8_t mix(uint8_t under, uint8_t over, uint8_t opacity) {
  return divide_by_255(under * (255 - opacity) + over * opacity);
}

/// An image of the same size, each of whose pixels is written by `convert(from, to)`.
template <typename Convert>
Image map_pixels(const Image& image, int64_t channels, Convert convert) {
  Image result = Image::filled(image.width, image.height, channels);
  const int64_t step = image.channels;
  const uint8_t* from = image.bytes.data();
  for (uint8_t *to = result.bytes.data(), *end = to + result.bytes.size(); to != end; from += step, to += channels) {
    convert(from, to);
  }
  return result;
}

}  // namespace

Image crop(const Image& image, const Rect& area) {
  ensure_within(image, area);
  Image result = Image::filled(area.width, area.height, image.channels);
  for (int64_t row = 0; row < area.height; ++row) {
    std::copy_n(image.at(area.x, area.y + row), area.width * image.channels, result.at(0, row));
  }
  return result;
}

void paste(Image& onto, const Image& from, int64_t x, int64_t y) {
  ensure_fits(onto, from, x, y);
  if (from.channels != onto.channels) {
    return blend(onto, from, Image::filled(from.width, from.height, kGrey, 255), x, y);
  }
  for (int64_t row = 0; row < from.height; ++row) {
    std::copy_n(from.at(0, row), from.width * from.channels, onto.at(x, y + row));
  }
}

void blend(Image& onto, const Image& from, const Image& mask, int64_t x, int64_t y) {
  ensure_fits(onto, from, x, y);
  ensure_covers(mask, from);
  const int64_t channels = from.channels;
  const int64_t step = onto.channels;
  for (int64_t row = 0; row < from.height; ++row) {
    uint8_t* under = onto.at(x, y + row);
    const uint8_t* over = from.at(0, row);
    for (const uint8_t opacity : std::span(mask.at(0, row), static_cast<size_t>(mask.width))) {
      for (int64_t c = 0; c < channels; ++c) under[c] = mix(under[c], over[c], opacity);
      under += step;
      over += channels;
    }
  }
}

std::optional<Rect> bounds_of(const Image& mask) {
  ensure(mask.channels == kGrey, "a mask is not grey");
  const auto is_set = [](uint8_t value) { return value != 0; };
  int64_t left = mask.width;
  int64_t top = mask.height;
  int64_t right = 0;
  int64_t bottom = 0;
  for (int64_t y = 0; y < mask.height; ++y) {
    const std::span row(mask.at(0, y), static_cast<size_t>(mask.width));
    const auto first = std::ranges::find_if(row, is_set);
    if (first == row.end()) continue;
    left = std::min<int64_t>(left, first - row.begin());
    right = std::max<int64_t>(right, row.rend() - std::find_if(row.rbegin(), row.rend(), is_set));
    top = std::min(top, y);
    bottom = y + 1;
  }
  if (bottom == 0) return std::nullopt;
  return Rect{left, top, right - left, bottom - top};
}

Image to_grey(const Image& image) {
  if (image.channels == kGrey) return image;
  // The weights of ITU-R BT.601, in 16 bits.
  return map_pixels(image, kGrey, [](const uint8_t* from, uint8_t* to) {
    *to = (from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 0x8000) >> 16;
  });
}

Image to_rgb(const Image& image, uint8_t background) {
  if (image.channels == kRgb) return image;
  if (image.channels == kGrey) {
    return map_pixels(image, kRgb, [](const uint8_t* from, uint8_t* to) { std::fill_n(to, kRgb, *from); });
  }
  return map_pixels(image, kRgb, [background](const uint8_t* from, uint8_t* to) {
    for (int64_t c = 0; c < kRgb; ++c) to[c] = mix(background, from[c], from[kRgb]);
  });
}

Image alpha_of(const Image& image) {
  if (image.channels != kRgba) return Image::filled(image.width, image.height, kGrey, 255);
  return map_pixels(image, kGrey, [](const uint8_t* from, uint8_t* to) { *to = from[kRgb]; });
}

Image with_alpha(const Image& rgb, const Image& alpha) {
  ensure(rgb.channels >= kRgb, "a grey image cannot have alpha");
  ensure_covers(alpha, rgb);
  return map_pixels(rgb, kRgba, [opacity = alpha.bytes.data()](const uint8_t* from, uint8_t* to) mutable {
    std::copy_n(from, kRgb, to);
    to[kRgb] = *opacity++;
  });
}

Image invert(Image image) {
  for (uint8_t& value : image.bytes) value = 255 - value;
  return image;
}

std::vector<float> to_floats(const Image& image, Range range) {
  std::array<float, 256> numbers{};
  for (size_t byte = 0; byte < numbers.size(); ++byte) {
    const float unit = static_cast<float>(byte) / 255;
    numbers[byte] = range == Range::ZeroToOne ? unit : 2 * unit - 1;
  }
  std::vector<float> values(image.bytes.size());
  std::ranges::transform(image.bytes, values.begin(), [&](uint8_t byte) { return numbers[byte]; });
  return values;
}

Image from_floats(std::span<const float> values, int64_t width, int64_t height, int64_t channels, Range range) {
  Image image = Image::filled(width, height, channels);
  ensure(values.size() == image.bytes.size(), "{} values are not {}x{}x{}", values.size(), width, height, channels);
  std::ranges::transform(values, image.bytes.begin(), [range](float value) {
    const float unit = range == Range::ZeroToOne ? value : value / 2 + 0.5F;
    return static_cast<uint8_t>(std::lrint(std::clamp(unit, 0.0F, 1.0F) * 255));
  });
  return image;
}

}  // namespace sfumato::raster
