#include "server/uploads.h"

#include <mutex>
#include <utility>

#include "base/memory_source.h"
#include "server/base64.h"
#include "server/config.h"

namespace sfumato::server {

std::string file_in(const Field& field) {
  const std::optional<std::string> text = field.word();
  if (!text) fail(Fault::Input, "{} is missing. Send a PNG, JPEG or WebP file, in base 64.", field.name());
  if (text->starts_with("http://") || text->starts_with("https://")) {
    fail(Fault::Input, "{} is a URL, and this server fetches nothing. Send the file itself, in base 64.", field.name());
  }
  const size_t start = text->starts_with("data:") ? text->find(',') + 1 : 0;
  if (std::optional<std::string> file = from_base64(std::string_view(*text).substr(start))) return *std::move(file);
  fail(Fault::Input, "{} is not base 64. Send a PNG, JPEG or WebP file as that, or as a data URL.", field.name());
}

image::Picture read_upload(const std::string& field, std::string_view file, image::Pixels pixels) {
  const MemorySource source(field, std::as_bytes(std::span(file)));
  if (const raster::Image size = image::read_picture(source, image::Pixels::Measure).image;
      size.pixels() > kMaxUploadPixels) {
    fail(Fault::Input, "{} is {}x{}, and the limit is {} megapixels. Make it smaller.", field, size.width, size.height,
         kMaxUploadPixels / 1'000'000);
  }
  // A small file can take hundreds of megabytes to decode, so clients take turns.
  static std::mutex decoder;
  const std::scoped_lock turn(decoder);
  return image::read_picture(source, pixels);
}

}  // namespace sfumato::server
