#pragma once

#include <string>
#include <string_view>

#include "image/file.h"
#include "server/json.h"

namespace sfumato::server {

/// The file in a field, as base 64 or a data URL. Any other URL is refused: the server fetches nothing.
std::string file_in(const Field& field);

/// Fails, naming the field, unless it is a picture within kMaxUploadPixels. That is known before any is decoded.
image::Picture read_upload(const std::string& field, std::string_view file, image::Pixels pixels = image::Pixels::Read);

inline image::Picture read_upload(const Field& field, image::Pixels pixels = image::Pixels::Read) {
  return read_upload(field.name(), file_in(field), pixels);
}

}  // namespace sfumato::server
