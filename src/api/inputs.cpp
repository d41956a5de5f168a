#include "api/inputs.h"

#include "api/lora_names.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "image/file.h"
#include "image/mask.h"
#include "os/file.h"
#include "os/stream.h"
#include "unicode/encodings.h"

namespace sfumato::api {
namespace {

std::string_view marked_area(image::Marking marking) {
  switch (marking) {
    case image::Marking::Bright: return {};
    case image::Marking::Coloured: return "coloured part";
    case image::Marking::Opaque: return "painted part, and not the transparent one,";
    case image::Marking::Transparent: return "transparent part";
  }
  return {};
}

std::string decode(const std::string& name, std::string_view bytes, const Listener& listener) {
  const char* marked = unicode::marked_encoding(bytes);
  std::optional<std::string> text = unicode::convert(bytes, marked != nullptr ? marked : "UTF-8");
  const bool is_legacy = !text && marked == nullptr;
  if (is_legacy) text = unicode::convert(bytes, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos || text->starts_with("{\\rtf")) {
    fail(Fault::Input, "{} is not plain text. Save it as plain text, in UTF-8.", name);
  }
  if (is_legacy) {
    listener.tell(
        Message::Kind::Warning,
        fmt::format("{} is not UTF-8, so it is read as Windows-1252. If it is not that, save it as UTF-8.", name));
  }
  return marked != nullptr ? text->substr(std::string_view("\uFEFF").size()) : *text;
}

}  // namespace

raster::Image mask_from(const raster::Image& picture, std::string_view name, const Listener& listener) {
  if (picture.channels == raster::kGrey) return picture;
  image::Mask mask = image::mask_of(picture);
  if (const std::string_view area = marked_area(mask.marking); !area.empty()) {
    listener.tell(Message::Kind::Note,
                  fmt::format("Taking the {} of {} as the mask; --invert-mask swaps them.", area, name));
  }
  return std::move(mask.grey);
}

raster::Image read_mask(const std::string& path, const Listener& listener) {
  return mask_from(image::read_picture(*os::open_file(path)).image, path, listener);
}

std::string read_pictures(const PictureFiles& files, Request& request, const Listener& listener) {
  image::Picture init;
  if (!files.init_image.empty()) {
    init = image::read_picture(*os::open_file(files.init_image));
    request.init_image = std::move(init.image);
  }
  if (!files.mask.empty()) {
    if (!request.mask) request.mask.emplace();
    request.mask->image = read_mask(files.mask, listener);
  }
  ensure(files.controls.size() <= request.controls.size(), "there are more control images than controls");
  for (size_t index = 0; index < files.controls.size(); ++index) {
    if (files.controls[index].empty()) continue;
    request.controls[index].image = image::read_picture(*os::open_file(files.controls[index])).image;
  }
  return init.colour_profile;
}

Request prepare(Request request, const PictureFiles& files, const Listener& listener, const Facilities& facilities) {
  read_pictures(files, request, listener);
  // A bad flag should not have to wait for a download.
  check_limits(request);
  find_loras_by_name(request);
  return facilities.locate_networks(std::move(request), listener);
}

std::string read_text(const std::filesystem::path& path, const Listener& listener) {
  const std::string name = path == "-" ? "standard input" : path.string();
  const std::string bytes = os::read_stream(path, kMaxTextBytes + 1);
  if (bytes.size() > kMaxTextBytes) {
    std::error_code not_a_file;
    const uint64_t size = std::filesystem::file_size(path, not_a_file);
    fail(Fault::Input, "{} is {}, and the limit for a text file is {}. Check that it is the right file.", name,
         not_a_file ? "too long" : format_bytes(size), format_bytes(kMaxTextBytes));
  }

  std::string text;
  char previous = 0;
  for (const char letter : decode(name, bytes, listener)) {
    if (letter != '\n' || previous != '\r') text += letter == '\r' ? '\n' : letter;
    previous = letter;
  }
  // DOS ended files with Ctrl-Z.
  text.erase(text.find_last_not_of(" \t\n\x1a") + 1);
  return text;
}

}  // namespace sfumato::api
