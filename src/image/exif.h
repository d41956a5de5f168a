#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sfumato::image {

/// What comes before the TIFF structure in a JPEG. WebP and PNG should leave it out, but not every writer does.
inline constexpr std::string_view kExifHeader{"Exif\0\0", 6};

struct Exif {
  /// From 1 to 8, as TIFF defines it. 1 is upright.
  int orientation = 1;
  /// UserComment, in UTF-8.
  std::optional<std::string> comment;
};

/// Passes over whatever is damaged, as viewers do.
Exif read_exif(std::string_view block);

/// A block with its header, which holds the comment as AUTOMATIC1111 writes it. Empty if there is no comment, or if it
/// would not fit in the 64 KiB that EXIF allows.
std::string exif_with_comment(std::string_view comment);

}  // namespace sfumato::image
