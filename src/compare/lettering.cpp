#include "compare/lettering.h"

#define STBTT_STATIC
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

#include <algorithm>
#include <cmath>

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
    ensure(stbtt_InitFont(&info_, kFontFile, 0) != 0, "the built-in font is damaged");
    scale_ = stbtt_ScaleForPixelHeight(&info_, static_cast<float>(size));
  }

  int64_t baseline() const {
    int ascent = 0;
    stbtt_GetFontVMetrics(&info_, &ascent, nullptr, nullptr);
    return std::lround(ascent * scale_);
  }

  float advance(char32_t letter) const {
    int units = 0;
    stbtt_GetCodepointHMetrics(&info_, static_cast<int>(letter), &units, nullptr);
    return units * scale_;
  }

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
    const int code = static_cast<int>(letter);
    const float shift = x - std::floor(x);
    int left = 0, top = 0, right = 0, bottom = 0;
    stbtt_GetCodepointBitmapBoxSubpixel(&info_, code, scale_, scale_, shift, 0, &left, &top, &right, &bottom);
    const int width = right - left;
    const int height = bottom - top;
    const int64_t to_x = static_cast<int64_t>(std::floor(x)) + left;
    const int64_t to_y = baseline + top;
    if (width <= 0 || height <= 0 || to_x < 0 || to_y < 0 || to_x + width > onto.width || to_y + height > onto.height)
      return;
    raster::Image coverage = raster::Image::filled(width, height, raster::kGrey);
    stbtt_MakeCodepointBitmapSubpixel(&info_, coverage.bytes.data(), width, height, width, scale_, scale_, shift, 0,
                                      code);
    raster::blend(onto, raster::Image::filled(width, height, raster::kRgb, ink), coverage, to_x, to_y);
  }

 private:
  stbtt_fontinfo info_{};
  float scale_ = 0;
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
