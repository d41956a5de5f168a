#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace sfumato::raster {

/// What a pixel's bytes are. The values are their number. Alpha is opacity, and colours are not multiplied by it.
inline constexpr int64_t kGrey = 1;
inline constexpr int64_t kRgb = 3;
inline constexpr int64_t kRgba = 4;

/// A picture or a mask, with 8 bits to a channel.
struct Image {
  int64_t width = 0;
  int64_t height = 0;
  int64_t channels = kRgb;
  /// Rows from the top, with no gaps between them.
  std::vector<uint8_t> bytes;

  static Image filled(int64_t width, int64_t height, int64_t channels, uint8_t value = 0) {
    return {width, height, channels, std::vector<uint8_t>(static_cast<size_t>(width * height * channels), value)};
  }

  bool empty() const { return bytes.empty(); }
  int64_t pixels() const { return width * height; }
  uint8_t* at(int64_t x, int64_t y) { return bytes.data() + (y * width + x) * channels; }
  const uint8_t* at(int64_t x, int64_t y) const { return bytes.data() + (y * width + x) * channels; }
  bool operator==(const Image&) const = default;
};

struct Rect {
  int64_t x = 0;
  int64_t y = 0;
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const Rect&) const = default;
};

// A rectangle, or an image placed at (x, y), must lie within the image.

Image crop(const Image& image, const Rect& area);
/// Copies an image of the same channels; or RGB onto RGBA, which keeps its alpha.
void paste(Image& onto, const Image& from, int64_t x, int64_t y);
/// The same through a grey mask of `from`'s size, as Pillow's `paste`. Where the mask is 0, no byte changes.
void blend(Image& onto, const Image& from, const Image& mask, int64_t x, int64_t y);
/// The smallest rectangle round a grey mask's pixels that are not 0, if it has any.
std::optional<Rect> bounds_of(const Image& mask);

/// Luma, as Pillow's `convert("L")`. Alpha is ignored.
Image to_grey(const Image& image);
/// What is transparent shows the grey `background`.
Image to_rgb(const Image& image, uint8_t background = 255);
/// As a grey image, which is white if there is no alpha.
Image alpha_of(const Image& image);
/// RGBA from RGB and a grey image of its size.
Image with_alpha(const Image& rgb, const Image& alpha);
Image invert(Image image);

/// The numbers that stand for the bytes 0 and 255 in a model.
enum class Range : uint8_t { ZeroToOne, MinusOneToOne };

/// Channels last.
std::vector<float> to_floats(const Image& image, Range range);
/// Clamps, and rounds to nearest as diffusers does.
Image from_floats(std::span<const float> values, int64_t width, int64_t height, int64_t channels, Range range);

}  // namespace sfumato::raster
