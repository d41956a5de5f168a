#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "raster/image.h"

// What the formats have in common. `file.h` is the way in from other folders.
namespace sfumato::image {

using raster::kRgb;
using raster::kRgba;

inline constexpr int64_t kMaxSide = 16384;
inline constexpr int64_t kMaxPixels = int64_t{1} << 27;

/// `Skip` may still inflate a PNG's pixels, to reach the text after them. `Measure` never does, and is for the size.
enum class Pixels { Skip, Read, Measure };

/// A file's contents as they are stored, which may be sideways.
struct Contents {
  /// RGBA. It has a size but no bytes, unless those were asked for.
  raster::Image image;
  /// From a PNG's text chunk, in UTF-8.
  std::optional<std::string> parameters;
  std::string exif;
  /// An ICC profile.
  std::string colour_profile;
};

/// What is saved besides the pixels. Whatever is empty is left out.
struct Saving {
  /// The generation text.
  std::string_view parameters;
  std::string_view colour_profile;
  /// From 1 to 100, for JPEG and WebP. At 100, WebP is lossless.
  int quality = 95;
};

Contents decode_png(const ByteSource& file, Pixels pixels);
Contents decode_jpeg(const ByteSource& file, Pixels pixels);
Contents decode_webp(const ByteSource& file, Pixels pixels);

// These take RGB or RGBA. In a JPEG, what is transparent becomes white.
std::vector<std::byte> encode_png(const raster::Image& image, const Saving& saving);
std::vector<std::byte> encode_jpeg(const raster::Image& image, const Saving& saving);
std::vector<std::byte> encode_webp(const raster::Image& image, const Saving& saving);

/// Contents of that size, with room for the pixels if they are to be read. Past a limit it fails, and allocates
/// nothing.
Contents make_contents(const ByteSource& file, int64_t width, int64_t height, Pixels pixels);
/// Fails if it is larger than any picture within the limits could be.
std::vector<uint8_t> read_whole(const ByteSource& file);
[[noreturn]] void fail_damaged(const ByteSource& file, std::string_view format, std::string_view cause);

inline const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

inline std::vector<std::byte> copy_of(const uint8_t* data, size_t size) {
  const auto bytes = std::as_bytes(std::span(data, size));
  return {bytes.begin(), bytes.end()};
}

}  // namespace sfumato::image
