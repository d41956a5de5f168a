#pragma once

#include <array>
#include <string>
#include <vector>

#include "raster/image.h"

namespace sfumato::compare {

/// With these, a sheet is within what every picture format holds.
inline constexpr size_t kMaxSheetRows = 12;
inline constexpr int64_t kMaxSheetSide = 1024;

/// Some words, and fainter ones under them.
struct Label {
  std::string title;
  std::string details;
};

struct SheetRow {
  Label label;
  /// RGB, and as `for_sheet` gives them.
  std::array<raster::Image, 3> pictures;
};

/// A large picture is shrunk, and a small one's pixels are repeated.
raster::Image for_sheet(const raster::Image& picture);

/// Three columns under their headings, each row under its label, and any `footer` last. There is at least one row.
raster::Image draw_sheet(const std::array<Label, 3>& headings, const std::vector<SheetRow>& rows,
                         const std::string& footer);

}  // namespace sfumato::compare
