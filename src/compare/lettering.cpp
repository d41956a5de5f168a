#include "compare/lettering.h"

#include <freetype/freetype.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "unicode/database.h"

namespace sfumato::compare {
namespace {

constexpr unsigned char kFontFile[] =
#include "font.inc"
    ;
constexpr char32_t kEllipsis = U'\u2026';

class Font {
 public:
  explicit Font(int size) {
    FT_Library library = nullptr;
    ensure(FT_Init_FreeType(&library) == 0, "FreeType did not start");
    library_.reset(library);
    FT_Size_RequestRec line{.type = FT_SIZE_REQUEST_TYPE_REAL_DIM, .height = size * kSubpixels};
    ensure(
        FT_New_Memory_Face(library, kFontFile, sizeof kFontFile, 0, &face_) == 0 && FT_Request_Size(face_, &line) == 0,
        "the built-in font is damaged");
  }

  int64_t baseline() const { return face_->size->metrics.ascender / kSubpixels; }

  float advance(char32_t letter) const { return static_cast<float>(load(letter, 0, 0).advance.x) / kSubpixels; }

  /// How many of its first letters fit.
  size_t fitting(std::u32string_view text, float width) const {
    size_t count = 0;
    for (; count < text.size(); ++count) {
      width -= advance(text[count]);
      if (width < 0) break;
    }
    return count;
  }

  void draw(raster::Image& onto, char32_t letter, float x, int64_t baseline, uint8_t ink) const {
    const FT_GlyphSlotRec& glyph = load(letter, x - std::floor(x), FT_LOAD_RENDER);
    const int64_t width = glyph.bitmap.width;
    const int64_t height = glyph.bitmap.rows;
    const int64_t to_x = static_cast<int64_t>(std::floor(x)) + glyph.bitmap_left;
    const int64_t to_y = baseline - glyph.bitmap_top;
    if (width <= 0 || height <= 0 || to_x < 0 || to_y < 0 || to_x + width > onto.width || to_y + height > onto.height)
      return;
    raster::Image coverage = raster::Image::filled(width, height, raster::kGrey);
    for (int64_t row = 0; row < height; ++row) {
      std::copy_n(glyph.bitmap.buffer + row * glyph.bitmap.pitch, width, &coverage.bytes[row * width]);
    }
    raster::blend(onto, raster::Image::filled(width, height, raster::kRgb, ink), coverage, to_x, to_y);
  }

 private:
  static constexpr int kSubpixels = 64;

  /// It lasts until the next is loaded.
  const FT_GlyphSlotRec& load(char32_t letter, float shift, FT_Int32 flags) const {
    FT_Vector offset{std::lround(shift * kSubpixels), 0};
    FT_Set_Transform(face_, nullptr, &offset);
    ensure(FT_Load_Char(face_, letter, flags | FT_LOAD_NO_HINTING) == 0, "the built-in font is damaged");
    return *face_->glyph;
  }

  /// It owns the face.
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library_{nullptr, FT_Done_FreeType};
  FT_Face face_ = nullptr;
};

}  // namespace

std::vector<std::u32string> break_lines(std::string_view text, int size, int64_t width, size_t most) {
  const Font font(size);
  const auto room = static_cast<float>(width);
  std::u32string letters = unicode::from_utf8(unicode::repair_utf8(text));
  std::ranges::replace_if(letters, [](char32_t letter) { return letter < U' '; }, U' ');

  std::vector<std::u32string> lines;
  for (std::u32string_view rest = letters; !rest.empty();) {
    size_t length = std::max<size_t>(font.fitting(rest, room), 1);
    if (length < rest.size() && lines.size() + 1 >= most) {
      lines.emplace_back(rest.substr(0, font.fitting(rest, room - font.advance(kEllipsis)))) += kEllipsis;
      break;
    }
    if (const size_t space = rest.rfind(U' ', length); length < rest.size() && space < rest.size()) length = space + 1;
    lines.emplace_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return lines;
}

void draw_line(raster::Image& onto, std::u32string_view line, int size, int64_t x, int64_t y, uint8_t ink) {
  const Font font(size);
  auto pen = static_cast<float>(x);
  for (const char32_t letter : line) {
    font.draw(onto, letter, pen, y + font.baseline(), ink);
    pen += font.advance(letter);
  }
}

}  // namespace sfumato::compare
