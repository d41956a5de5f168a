#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "raster/image.h"

// Text on pictures, in DejaVu Sans. `size` is a line's height in pixels. Any bytes will do as text.
namespace sfumato::compare {

/// Breaks it at spaces where it can. If it takes more than `most` lines, the last ends in an ellipsis.
std::vector<std::u32string> break_lines(std::string_view text, int size, int64_t width, size_t most);

/// One line in grey `ink`, with its top left corner at (x, y). What lies outside the image is left out.
void draw_line(raster::Image& onto, std::u32string_view line, int size, int64_t x, int64_t y, uint8_t ink);

}  // namespace sfumato::compare
