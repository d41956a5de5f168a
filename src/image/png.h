#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "image/codec.h"

namespace sfumato::image {

/// A PNG file's bytes. `rgb` holds rows from the top, three bytes to a pixel. `parameters`, if not empty, is stored
/// where AUTOMATIC1111 looks for it: as tEXt when Latin-1 can hold it, else as iTXt.
std::vector<std::byte> encode_png(int width, int height, std::span<const uint8_t> rgb, std::string_view parameters);

/// Whether the file starts as a PNG does.
bool is_png(const ByteSource& file);

struct Png {
  int width = 0;
  int height = 0;
  /// The generation text, in UTF-8, from any kind of text chunk.
  std::optional<std::string> parameters;
  /// Empty unless asked for. Whatever the file's format, 8-bit RGB with any alpha dropped.
  std::vector<uint8_t> rgb;
};

/// Fails with Fault::Input if the file is damaged, or is past kMaxSide or kMaxPixels.
Png read_png(const ByteSource& file, Pixels pixels);

}  // namespace sfumato::image
