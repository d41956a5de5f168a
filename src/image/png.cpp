#include "image/png.h"

#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "unicode/database.h"

// libpng's error handler must not return. Ours throw, which unwinds through libpng as its usual longjmp would.
namespace sfumato::image {
namespace {

constexpr std::string_view kKeyword = "parameters";

void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

class Writer {
 public:
  Writer() : png_(png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, ignore_warning)) {}
  ~Writer() { png_destroy_write_struct(&png_, &info_); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  std::vector<std::byte> write(const raster::Image& image, const Saving& saving) {
    if (info_ == nullptr) throw std::bad_alloc();
    std::vector<std::byte> bytes;
    png_set_write_fn(png_, &bytes, on_write, [](png_structp) {});
    png_set_IHDR(png_, info_, image.width, image.height, 8,
                 image.channels == kRgba ? PNG_COLOR_TYPE_RGBA : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    // Once filtered, a drawn picture has runs but few other repeats, and searching for those takes most of the time.
    png_set_compression_strategy(png_, Z_RLE);
    if (!saving.parameters.empty()) set_parameters(saving.parameters);
    if (!saving.colour_profile.empty()) {
      // A profile that libpng objects to is left out.
      png_set_benign_errors(png_, 1);
      png_set_iCCP(png_, info_, "ICC profile", 0, bytes_of(saving.colour_profile), saving.colour_profile.size());
    }
    png_write_info(png_, info_);
    for (int64_t row = 0; row < image.height; ++row) png_write_row(png_, image.at(0, row));
    png_write_end(png_, nullptr);
    return bytes;
  }

 private:
  [[noreturn]] static void on_error(png_structp /*png*/, png_const_charp message) {
    fail(Fault::Internal, "cannot encode a PNG: {}", message);
  }

  static void on_write(png_structp png, png_bytep data, size_t length) {
    auto& bytes = *static_cast<std::vector<std::byte>*>(png_get_io_ptr(png));
    const auto added = std::as_bytes(std::span(data, length));
    bytes.insert(bytes.end(), added.begin(), added.end());
  }

  void set_parameters(std::string_view parameters) {
    std::u32string characters = unicode::from_utf8(unicode::repair_utf8(parameters));
    std::ranges::replace(characters, U'\0', U' ');  // No text chunk can hold a zero.
    const bool latin1 = std::ranges::all_of(characters, [](char32_t character) { return character <= 0xff; });
    std::string text = latin1 ? std::string(characters.begin(), characters.end()) : unicode::to_utf8(characters);
    std::string keyword(kKeyword);
    const png_text chunk{.compression = latin1 ? PNG_TEXT_COMPRESSION_NONE : PNG_ITXT_COMPRESSION_NONE,
                         .key = keyword.data(),
                         .text = text.data()};
    png_set_text(png_, info_, &chunk, 1);
  }

  png_structp png_;
  png_infop info_ = png_create_info_struct(png_);
};

class Reader {
 public:
  explicit Reader(const ByteSource& file)
      : file_(file), png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, ignore_warning)) {}
  ~Reader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  Contents read(Pixels pixels) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, on_read);
    png_read_info(png_, info_);
    Contents contents =
        make_contents(file_, png_get_image_width(png_, info_), png_get_image_height(png_, info_), pixels);
    // Text and EXIF may also follow the pixels.
    if (pixels == Pixels::Read || (pixels == Pixels::Skip && !find_parameters())) {
      read_rows(contents.image);
      png_read_end(png_, info_);
    }
    contents.parameters = find_parameters();
    contents.exif = find_exif();
    contents.colour_profile = find_profile();
    return contents;
  }

 private:
  [[noreturn]] static void on_error(png_structp png, png_const_charp message) {
    const auto& reader = *static_cast<Reader*>(png_get_error_ptr(png));
    fail_damaged(reader.file_, "PNG", message);
  }

  static void on_read(png_structp png, png_bytep data, size_t length) {
    auto& reader = *static_cast<Reader*>(png_get_io_ptr(png));
    if (length > reader.file_.size() - reader.offset_) png_error(png, "it ends early");
    reader.file_.read(reader.offset_, std::as_writable_bytes(std::span(data, length)));
    reader.offset_ += length;
  }

  /// Into the image, or nowhere if it has no bytes.
  void read_rows(raster::Image& image) {
    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_add_alpha(png_, 0xff, PNG_FILLER_AFTER);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    ensure(png_get_rowbytes(png_, info_) == kRgba * image.width, "{} did not convert to RGBA", file_.name());
    for (int pass = 0; pass < passes; ++pass) {
      for (int row = 0; row < image.height; ++row) {
        png_read_row(png_, image.empty() ? nullptr : image.at(0, row), nullptr);
      }
    }
  }

  std::optional<std::string> find_parameters() const {
    png_textp chunks = nullptr;
    const int count = png_get_text(png_, info_, &chunks, nullptr);
    for (const png_text& chunk : std::span(chunks, count)) {
      if (chunk.key != kKeyword) continue;
      const std::string_view text = chunk.text;
      if (chunk.compression >= PNG_ITXT_COMPRESSION_NONE) return unicode::repair_utf8(text);
      const std::span latin1(reinterpret_cast<const uint8_t*>(text.data()), text.size());
      return unicode::to_utf8(std::u32string(latin1.begin(), latin1.end()));
    }
    return std::nullopt;
  }

  std::string find_exif() const {
    png_bytep exif = nullptr;
    png_uint_32 size = 0;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return {exif, exif + size};
  }

  std::string find_profile() const {
    png_charp name = nullptr;
    int compression = 0;
    png_bytep profile = nullptr;
    png_uint_32 size = 0;
    png_get_iCCP(png_, info_, &name, &compression, &profile, &size);
    return {profile, profile + size};
  }

  const ByteSource& file_;
  uint64_t offset_ = 0;
  png_structp png_;
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Contents decode_png(const ByteSource& file, Pixels pixels) { return Reader(file).read(pixels); }

std::vector<std::byte> encode_png(const raster::Image& image, const Saving& saving) {
  return Writer().write(image, saving);
}

std::vector<std::byte> encode_png(int width, int height, std::span<const uint8_t> rgb, std::string_view parameters) {
  ensure(width > 0 && height > 0 && rgb.size() == size_t{kRgb} * width * height, "{} bytes are no {}x{} image",
         rgb.size(), width, height);
  return encode_png({width, height, kRgb, {rgb.begin(), rgb.end()}}, {.parameters = parameters});
}

bool is_png(const ByteSource& file) {
  std::array<png_byte, 8> signature{};
  if (file.size() < signature.size()) return false;
  file.read(0, std::as_writable_bytes(std::span(signature)));
  return png_sig_cmp(signature.data(), 0, signature.size()) == 0;
}

Png read_png(const ByteSource& file, Pixels pixels) {
  const Contents contents = decode_png(file, pixels);
  Png png{static_cast<int>(contents.image.width), static_cast<int>(contents.image.height), contents.parameters};
  for (size_t at = 0; at < contents.image.bytes.size(); ++at) {
    if (at % kRgba < kRgb) png.rgb.push_back(contents.image.bytes[at]);
  }
  return png;
}

}  // namespace sfumato::image
