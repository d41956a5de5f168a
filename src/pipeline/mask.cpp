#include "pipeline/mask.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/shape.h"
#include "pipeline/sizes.h"
#include "raster/resize.h"

namespace sfumato::pipeline {
namespace {

/// A mask that was saved as JPEG is only nearly black and nearly white.
constexpr uint8_t kSpeckle = 32;

struct Span {
  int64_t start;
  int64_t length;

  /// About its middle, and then moved to lie within `limit`.
  Span grown_to(int64_t wanted, int64_t limit) const {
    const int64_t grown = std::clamp(wanted, length, limit);
    return {std::clamp<int64_t>(start - (grown - length) / 2, 0, limit - grown), grown};
  }
  Span padded(int64_t margin, int64_t limit) const {
    const int64_t first = std::max<int64_t>(start - margin, 0);
    return {first, std::min(start + length + margin, limit) - first};
  }
};

}  // namespace

raster::Image coverage_of(const Mask& mask, const raster::Image& photo) {
  if (!have_one_shape(extent_of(mask.image), extent_of(photo))) {
    fail(Fault::Input,
         "--mask is {}x{} and --init-image is {}x{}, which is another shape. Paint the mask over that image, or crop "
         "one to match.",
         mask.image.width, mask.image.height, photo.width, photo.height);
  }
  // Any smoother filter would reach into what is to be kept.
  raster::Image coverage = resize(to_grey(mask.image), photo.width, photo.height, raster::Filter::Nearest);
  if (mask.invert) coverage = invert(std::move(coverage));
  for (uint8_t& value : coverage.bytes) value = value < kSpeckle ? 0 : (value > 255 - kSpeckle ? 255 : value);
  const uint8_t most = std::ranges::max(coverage.bytes);
  if (most > 0 && most < kRepainted) {
    fail(Fault::Input,
         "--mask leaves nothing to repaint: its marks are too faint, {} of 255 where {} is needed. Paint them {}.",
         most, kRepainted, mask.invert ? "black" : "white");
  }
  if (most == 0) {
    fail(Fault::Input, "--mask leaves nothing to repaint: it is all {}. Paint it {} where the picture is to change.",
         mask.invert ? "white, and --invert-mask is given" : "black", mask.invert ? "black" : "white");
  }
  return coverage;
}

raster::Rect surroundings_of(const Mask& mask, const raster::Image& photo, int64_t width, int64_t height) {
  const raster::Rect marked = *bounds_of(coverage_of(mask, photo));
  const int64_t blur_reach = mask.blur > 0 ? std::llround(3 * mask.blur) + 3 : 0;
  const Span across = Span{marked.x, marked.width}.padded(mask.padding + blur_reach, photo.width);
  const Span down = Span{marked.y, marked.height}.padded(mask.padding + blur_reach, photo.height);
  const Span wider = across.grown_to(ceil_div(down.length * width, height), photo.width);
  const Span taller = down.grown_to(ceil_div(across.length * height, width), photo.height);
  return {wider.start, taller.start, wider.length, taller.length};
}

}  // namespace sfumato::pipeline
