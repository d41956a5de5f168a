#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/request.h"
#include "pipeline/settings.h"
#include "pipeline/sizes.h"

namespace sfumato::pipeline {

/// An RGB image stretched to a size, with its edges repeated to fill whole cells of `factor` pixels, from -1 to 1.
std::vector<float> encoder_input(const raster::Image& image, Size size, int64_t factor);

/// The request's own images, as the networks take them at each size; and the way back from a drawn picture to the
/// photo.
class Canvas {
 public:
  /// The request must outlive it. Fails on a mask that would repaint nothing.
  Canvas(const Request& request, const Settings& settings, int64_t factor);

  /// The part of the init image that is drawn over.
  std::vector<float> picture(Size size) const;
  /// The same, grey where it is repainted. With no mask that is everywhere, and there need be no init image.
  std::vector<float> masked_picture(Size size) const;
  /// For each cell of the latent, 1 if it is repainted and otherwise 0.
  std::vector<float> latent_mask(Size size) const;
  /// What the request's ControlNet number `index` sees.
  std::vector<float> hint(size_t index, Size size) const;

  /// With a mask, the init image with the drawn picture laid into it. Otherwise that picture.
  raster::Image paste_back(raster::Image drawn) const;

 private:
  raster::Image fitted_mask(Size size) const;

  const Request& request_;
  raster::Rect region_;
  int64_t factor_;
  /// How much of each of the region's pixels is replaced. Empty with no mask.
  raster::Image coverage_;
};

}  // namespace sfumato::pipeline
