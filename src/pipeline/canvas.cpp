#include "pipeline/canvas.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/shape.h"
#include "pipeline/mask.h"
#include "raster/blur.h"
#include "raster/canny.h"
#include "raster/resize.h"

namespace sfumato::pipeline {
namespace {

using raster::Range;

raster::Image stretched(const raster::Image& image, Size size) {
  return resize(image, size.width, size.height, raster::Filter::Lanczos);
}

raster::Image in_whole_cells(const raster::Image& image, int64_t factor) {
  auto padded = raster::Image::filled(round_up(image.width, factor), round_up(image.height, factor), image.channels);
  for (int64_t y = 0; y < padded.height; ++y) {
    for (int64_t x = 0; x < padded.width; ++x) {
      std::copy_n(image.at(std::min(x, image.width - 1), std::min(y, image.height - 1)), image.channels,
                  padded.at(x, y));
    }
  }
  return padded;
}

/// The same part of an image of another size, and at least a pixel.
raster::Rect scaled(const raster::Rect& part, Size from, Size to) {
  const int64_t x = part.x * to.width / from.width;
  const int64_t y = part.y * to.height / from.height;
  return {x, y, ceil_div((part.x + part.width) * to.width, from.width) - x,
          ceil_div((part.y + part.height) * to.height, from.height) - y};
}

}  // namespace

std::vector<float> encoder_input(const raster::Image& image, Size size, int64_t factor) {
  return to_floats(in_whole_cells(stretched(image, size), factor), Range::MinusOneToOne);
}

Canvas::Canvas(const Request& request, const Settings& settings, int64_t factor)
    : request_(request), region_(settings.region), factor_(factor) {
  if (!request.mask) return;
  coverage_ = blur(crop(coverage_of(*request.mask, *request.init_image), region_), request.mask->blur);
  if (std::ranges::max(latent_mask({settings.width, settings.height})) == 0) {
    fail(Fault::Input,
         "--mask is too thin to repaint anything: at {}x{} the model sees squares of {} pixels, and it covers none. "
         "Paint it wider, {}{}.",
         settings.width, settings.height, factor, request.mask->blur > 0 ? "lower --mask-blur, " : "",
         request.mask->only_masked ? "or lower --mask-padding" : "or use --only-masked");
  }
}

std::vector<float> Canvas::picture(Size size) const {
  return encoder_input(to_rgb(crop(*request_.init_image, region_)), size, factor_);
}

std::vector<float> Canvas::masked_picture(Size size) const {
  const raster::Image mask = fitted_mask(size);
  if (coverage_.empty()) return std::vector<float>(mask.pixels() * raster::kRgb);
  std::vector<float> values = picture(size);
  for (size_t at = 0; at < values.size(); ++at) {
    if (mask.bytes[at / raster::kRgb] >= kRepainted) values[at] = 0;
  }
  return values;
}

std::vector<float> Canvas::latent_mask(Size size) const {
  const raster::Image mask = fitted_mask(size);
  std::vector<float> cells;
  // A cell goes by its first pixel, as in training.
  for (int64_t y = 0; y < mask.height; y += factor_) {
    for (int64_t x = 0; x < mask.width; x += factor_) cells.push_back(*mask.at(x, y) >= kRepainted ? 1 : 0);
  }
  return cells;
}

std::vector<float> Canvas::hint(size_t index, Size size) const {
  const Control& control = request_.controls[index];
  // Lines on a clear ground are lines on black, which to a ControlNet is nothing.
  raster::Image image = to_rgb(control.image, control.canny ? 255 : 0);
  if (request_.init_image) image = crop(image, scaled(region_, extent_of(*request_.init_image), extent_of(image)));
  // Edges are found at the final size, where they come out one pixel wide.
  image = stretched(image, size);
  if (control.canny) image = to_rgb(canny(image, control.canny->low, control.canny->high));
  return to_floats(in_whole_cells(image, factor_), Range::ZeroToOne);
}

raster::Image Canvas::paste_back(raster::Image drawn) const {
  if (coverage_.empty()) return drawn;
  raster::Image photo = to_rgb(*request_.init_image);
  blend(photo, stretched(drawn, extent_of(coverage_)), coverage_, region_.x, region_.y);
  return photo;
}

raster::Image Canvas::fitted_mask(Size size) const {
  return in_whole_cells(coverage_.empty() ? raster::Image::filled(size.width, size.height, raster::kGrey, 255)
                                          : stretched(coverage_, size),
                        factor_);
}

}  // namespace sfumato::pipeline
