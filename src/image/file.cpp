#include "image/file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "formats/impostors.h"
#include "image/exif.h"
#include "image/png.h"

namespace sfumato::image {
namespace {

struct Codec {
  std::string_view name;
  Contents (*decode)(const ByteSource&, Pixels);
  std::vector<std::byte> (*encode)(const raster::Image&, const Saving&);
};

// In the order of the enum.
constexpr std::array<Codec, 3> kCodecs = {{
    {"PNG", decode_png, encode_png},
    {"JPEG", decode_jpeg, encode_jpeg},
    {"WebP", decode_webp, encode_webp},
}};

const Codec& codec_of(Format format) { return kCodecs[static_cast<size_t>(format)]; }

/// Enough to tell formats apart, with zeros for what a short file lacks.
std::string first_bytes(const ByteSource& file) {
  std::string start(12, '\0');
  file.read(0, std::as_writable_bytes(std::span(start).first(std::min<uint64_t>(start.size(), file.size()))));
  return start;
}

[[noreturn]] void fail_other_format(const ByteSource& file) {
  formats::refuse_failed_download(file);
  const std::string start = first_bytes(file);
  const char* guess = start.substr(4, 4) == "ftyp"                          ? "HEIC, AVIF or a video"
                      : start.starts_with("GIF8")                           ? "a GIF"
                      : start.starts_with("BM")                             ? "a BMP"
                      : start.starts_with("II*") || start.starts_with("MM") ? "a TIFF"
                                                                            : nullptr;
  fail(Fault::Input, "{} is not a PNG, JPEG or WebP picture{}. Save it as one of those.", file.name(),
       guess != nullptr ? fmt::format(": it looks like {}", guess) : "");
}

bool is_opaque(const raster::Image& rgba) {
  for (size_t at = kRgb; at < rgba.bytes.size(); at += kRgba) {
    if (rgba.bytes[at] != 255) return false;
  }
  return true;
}

/// Also drops an alpha that says nothing.
raster::Image upright(const raster::Image& stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  raster::Image turned{stored.width, stored.height, is_opaque(stored) ? kRgb : kRgba};
  if (transposed) std::swap(turned.width, turned.height);
  if (stored.empty()) return turned;

  turned.bytes.resize(turned.pixels() * turned.channels);
  for (int64_t y = 0; y < turned.height; ++y) {
    for (int64_t x = 0; x < turned.width; ++x) {
      const int64_t column = transposed ? y : x;
      const int64_t row = transposed ? x : y;
      std::copy_n(
          stored.at(from_right ? stored.width - 1 - column : column, from_bottom ? stored.height - 1 - row : row),
          turned.channels, turned.at(x, y));
    }
  }
  return turned;
}

/// One for grey or for inks no longer fits the pixels.
bool is_rgb_profile(std::string_view profile) {
  constexpr size_t kSpaceAt = 16;
  constexpr size_t kLargest = size_t{4} << 20;
  return profile.size() > kSpaceAt && profile.size() <= kLargest && profile.substr(kSpaceAt).starts_with("RGB ");
}

}  // namespace

std::string_view name_of(Format format) { return codec_of(format).name; }

std::optional<Format> format_of(const ByteSource& file) {
  if (is_png(file)) return Format::Png;
  const std::string start = first_bytes(file);
  if (start.starts_with("\xFF\xD8\xFF")) return Format::Jpeg;
  if (start.starts_with("RIFF") && start.ends_with("WEBP")) return Format::WebP;
  return std::nullopt;
}

std::optional<Format> format_named(std::string_view extension) {
  const std::string ending = ascii_lower(std::string(extension));
  if (ending == ".png") return Format::Png;
  if (ending == ".jpg" || ending == ".jpeg") return Format::Jpeg;
  if (ending == ".webp") return Format::WebP;
  return std::nullopt;
}

Picture read_picture(const ByteSource& file, Pixels pixels) {
  const std::optional<Format> format = format_of(file);
  if (!format) fail_other_format(file);
  const Contents contents = codec_of(*format).decode(file, pixels);
  const Exif exif = read_exif(contents.exif);
  return {*format, upright(contents.image, exif.orientation), contents.parameters ? contents.parameters : exif.comment,
          is_rgb_profile(contents.colour_profile) ? contents.colour_profile : ""};
}

bool holds_parameters(Format format, std::string_view parameters) {
  return format == Format::Png || parameters.empty() || !exif_with_comment(parameters).empty();
}

std::vector<std::byte> encode(Format format, const raster::Image& image, const Saving& saving) {
  ensure(!image.empty() && image.channels >= kRgb && image.bytes.size() == image.pixels() * image.channels,
         "{} bytes are no {}x{} picture", image.bytes.size(), image.width, image.height);
  return codec_of(format).encode(image, saving);
}

}  // namespace sfumato::image
