#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/codec.h"

// Picture files, in whichever format.
namespace sfumato::image {

enum class Format : uint8_t { Png, Jpeg, WebP };

/// "PNG", "JPEG" or "WebP".
std::string_view name_of(Format format);
/// By the first bytes, whatever the file is called.
std::optional<Format> format_of(const ByteSource& file);
/// By an ending such as ".JPG".
std::optional<Format> format_named(std::string_view extension);

struct Picture {
  Format format = Format::Png;
  /// Turned as EXIF says, so as a viewer shows it. RGB, or RGBA if any of it is transparent. With Pixels::Skip it has
  /// only its size.
  raster::Image image;
  /// The generation text, in UTF-8.
  std::optional<std::string> parameters;
  /// The ICC profile, if it has one for RGB. The pixels are never converted.
  std::string colour_profile;
};

/// Fails with Fault::Input on any other kind of file, on a damaged one, and past kMaxSide or kMaxPixels.
Picture read_picture(const ByteSource& file, Pixels pixels = Pixels::Read);

/// A PNG holds any generation text. The others hold about 32,000 characters, and get none if it is longer.
bool holds_parameters(Format format, std::string_view parameters);

/// Takes RGB or RGBA.
std::vector<std::byte> encode(Format format, const raster::Image& image, const Saving& saving = {});

}  // namespace sfumato::image
