#include "compare/sheet.h"

#include <algorithm>

#include "base/shape.h"
#include "compare/lettering.h"
#include "raster/resize.h"

namespace sfumato::compare {
namespace {

/// Leaves room for a heading.
constexpr int64_t kNarrowestColumn = 256;
/// Neither white nor black, so that the edge of either shows.
constexpr uint8_t kPaper = 226;
constexpr uint8_t kInk = 0;
constexpr uint8_t kFaintInk = 70;

/// Is filled from the top down.
class Page {
 public:
  explicit Page(int64_t column)
      : column_(column), size_(static_cast<int>(std::clamp<int64_t>(column / 28, 16, 32))), gap_(size_ / 2) {
    image_.width = left_of(3);
    grow_to(gap_);
  }

  void add_headings(const std::array<Label, 3>& headings) {
    const int64_t top = image_.height;
    for (int64_t index = 0; index < 3; ++index) {
      const int64_t below = write(headings[index].title, left_of(index), top, column_, 4, kInk);
      write(headings[index].details, left_of(index), below, column_, 2, kFaintInk);
    }
    grow_to(image_.height + gap_);
  }

  void add_label(const Label& label) {
    grow_to(image_.height + gap_);
    write(label.title, gap_, image_.height, image_.width - 2 * gap_, 2, kInk);
    write(label.details, gap_, image_.height, image_.width - 2 * gap_, 1, kFaintInk);
    grow_to(image_.height + gap_ / 2);
  }

  void add_pictures(const std::array<raster::Image, 3>& pictures) {
    const int64_t top = image_.height;
    grow_to(top + pictures.front().height + gap_);
    for (int64_t index = 0; index < 3; ++index) raster::paste(image_, pictures[index], left_of(index), top);
  }

  raster::Image finish() && { return std::move(image_); }

 private:
  int64_t left_of(int64_t column) const { return gap_ + column * (column_ + gap_); }

  void grow_to(int64_t height) {
    image_.height = std::max(image_.height, height);
    image_.bytes.resize(image_.pixels() * raster::kRgb, kPaper);
  }

  /// Returns where the next line would go.
  int64_t write(const std::string& text, int64_t x, int64_t y, int64_t width, size_t most_lines, uint8_t ink) {
    for (const std::u32string& line : break_lines(text, size_, width, most_lines)) {
      const int64_t next = y + size_ + size_ / 4;
      grow_to(next);
      draw_line(image_, line, size_, x, y, ink);
      y = next;
    }
    return y;
  }

  int64_t column_;
  int size_;
  int64_t gap_;
  raster::Image image_;
};

}  // namespace

raster::Image for_sheet(const raster::Image& picture) {
  const int64_t longer = std::max(picture.width, picture.height);
  if (longer > kMaxSheetSide) {
    return raster::resize(picture, ceil_div(picture.width * kMaxSheetSide, longer),
                          ceil_div(picture.height * kMaxSheetSide, longer), raster::Filter::Lanczos);
  }
  const int64_t times = ceil_div(kNarrowestColumn, longer);
  return raster::resize(picture, times * picture.width, times * picture.height, raster::Filter::Nearest);
}

raster::Image draw_sheet(const std::array<Label, 3>& headings, const std::vector<SheetRow>& rows,
                         const std::string& footer) {
  int64_t column = kNarrowestColumn;
  for (const SheetRow& row : rows) column = std::max(column, row.pictures.front().width);
  Page page(column);
  page.add_headings(headings);
  for (const SheetRow& row : rows) {
    page.add_label(row.label);
    page.add_pictures(row.pictures);
  }
  if (!footer.empty()) page.add_label({.details = footer});
  return std::move(page).finish();
}

}  // namespace sfumato::compare
