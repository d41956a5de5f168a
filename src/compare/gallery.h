#pragma once

#include <array>
#include <vector>

#include "compare/comparison.h"
#include "raster/image.h"

namespace sfumato::compare {

/// The pairs for the sheet: as many as it holds, of those that differ most.
class Gallery {
 public:
  /// In the order of the comparison's pairs.
  void offer(size_t pair, double psnr, const raster::Image& a, const raster::Image& b);

  bool empty() const { return kept_.empty(); }
  raster::Image draw(const Compared& compared) const;

 private:
  struct Kept {
    size_t pair = 0;
    double psnr = 0;
    std::array<raster::Image, 3> pictures;
  };
  std::vector<Kept> kept_;
};

}  // namespace sfumato::compare
