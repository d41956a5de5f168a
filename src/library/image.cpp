#include "library/image.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "api/destination.h"
#include "base/memory_source.h"
#include "library/arguments.h"
#include "os/file.h"

namespace sfumato::library {
namespace {

struct Bytes : sfumato_bytes {
  explicit Bytes(std::vector<std::byte> given) : sfumato_bytes{}, kept(std::move(given)) {
    data = reinterpret_cast<const uint8_t*>(kept.data());
    size = kept.size();
  }

  std::vector<std::byte> kept;
};

sfumato_image_info info_of(const api::Picture& picture) {
  return {.struct_size = sizeof(sfumato_image_info),
          .width = picture.pixels.width,
          .height = picture.pixels.height,
          .channels = picture.pixels.channels,
          .pixels = picture.pixels.bytes.data(),
          .parameters = picture.parameters.c_str(),
          .colour_profile = image::bytes_of(picture.colour_profile),
          .colour_profile_size = picture.colour_profile.size(),
          .seed = picture.seed,
          .flags = picture.flagged ? uint64_t{SFUMATO_IMAGE_FLAGGED} : 0};
}

void check_layout(int64_t width, int64_t height, int64_t channels, size_t size) {
  if (channels != raster::kGrey && channels != raster::kRgb && channels != raster::kRgba) {
    fail(Fault::Input, "an image cannot have {} channels. Give 1 for grey, 3 for RGB or 4 for RGBA.", channels);
  }
  if (std::min(width, height) < 1 || std::max(width, height) > image::kMaxSide || width * height > image::kMaxPixels) {
    fail(Fault::Input, "an image cannot be {}x{}. Give sides from 1 to {}, and at most {} pixels in all.", width,
         height, image::kMaxSide, image::kMaxPixels);
  }
  if (std::cmp_not_equal(size, width * height * channels)) {
    fail(Fault::Input, "{}x{} pixels of {} channels take {} bytes, not {}. Give rows with no gaps between them.", width,
         height, channels, width * height * channels, size);
  }
}

std::unique_ptr<sfumato_image> decode(const ByteSource& file, std::string name) {
  image::Picture read = image::read_picture(file);
  return std::make_unique<sfumato_image>(api::Picture{.pixels = std::move(read.image),
                                                      .parameters = read.parameters.value_or(""),
                                                      .colour_profile = std::move(read.colour_profile)},
                                         std::move(name));
}

image::Format format_named(const char* given) {
  const std::string name = read_choice(given, "format").value_or("png");
  if (const auto format = image::format_named("." + name)) return *format;
  fail(Fault::Input, "the format '{}' is not one that Sfumato writes. Use png, jpeg or webp.", name);
}

std::vector<std::byte> encode(const sfumato_image& given, image::Format format, int64_t quality) {
  api::Picture picture = given.picture;
  if (picture.pixels.channels == raster::kGrey) picture.pixels = raster::to_rgb(picture.pixels);
  return api::encode(picture, format, api::quality_for(format, read_integer(quality)));
}

}  // namespace
}  // namespace sfumato::library

using namespace sfumato;
using namespace sfumato::library;

sfumato_image::sfumato_image(api::Picture picture_given, std::string name_given)
    : picture(std::move(picture_given)), name(std::move(name_given)), info(info_of(picture)) {}

raster::Image sfumato_image::pixels_as_read() const {
  const bool is_opaque = std::ranges::min(raster::alpha_of(picture.pixels).bytes) == UINT8_MAX;
  return is_opaque ? raster::to_rgb(picture.pixels) : picture.pixels;
}

sfumato_status sfumato_image_create(int64_t width, int64_t height, int64_t channels, const uint8_t* pixels, size_t size,
                                    const char* name, sfumato_image** image) {
  return hand_over(image, "image", [&] {
    check_layout(width, height, channels, size);
    const uint8_t* first = &required(pixels, "pixels");
    return std::make_unique<sfumato_image>(api::Picture{.pixels = {width, height, channels, {first, first + size}}},
                                           read_path(name));
  });
}

sfumato_status sfumato_image_read(const char* path, sfumato_image** image) {
  return hand_over(image, "image", [&] { return decode(*os::open_file(read_required_path(path, "path")), path); });
}

sfumato_status sfumato_image_decode(const uint8_t* data, size_t size, const char* name, sfumato_image** image) {
  return hand_over(image, "image", [&] {
    const std::string called = read_path(name);
    const std::span bytes(&required(data, "data"), size);
    return decode(MemorySource(called.empty() ? "the image" : called, std::as_bytes(bytes)), called);
  });
}

const sfumato_image_info* sfumato_image_describe(const sfumato_image* image) {
  return image == nullptr ? nullptr : &image->info;
}

sfumato_status sfumato_image_encode(const sfumato_image* image, const char* format, int64_t quality,
                                    sfumato_bytes** file) {
  return hand_over(file, "file", [&] {
    return std::make_unique<Bytes>(encode(required(image, "image"), format_named(format), quality));
  });
}

sfumato_status sfumato_image_save(const sfumato_image* image, const char* path, int64_t quality) {
  return guarded([&] {
    const std::filesystem::path file = read_required_path(path, "path");
    if (std::error_code ignored; !file.has_filename() || is_directory(file, ignored)) {
      fail(Fault::Input, "{} is a folder. Name a picture file.", file.string());
    }
    api::Destination destination(file, 1, "the path");
    destination.write(0, encode(required(image, "image"), destination.format(), quality));
  });
}

void sfumato_image_free(sfumato_image* image) { delete image; }

void sfumato_bytes_free(sfumato_bytes* bytes) { delete static_cast<Bytes*>(bytes); }
