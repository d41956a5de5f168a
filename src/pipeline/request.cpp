#include "pipeline/request.h"

#include <string_view>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

template <typename Number>
void check_range(std::string_view flag, std::optional<Number> value, int64_t least, int64_t most) {
  if (!value || (*value >= least && *value <= most)) return;
  fail(Fault::Input, "{} {} is out of range. Give a value from {} to {}.", flag, *value, least, most);
}

template <typename Number>
void check_range(std::string_view flag, Number value, int64_t least, int64_t most) {
  check_range(flag, std::optional(value), least, most);
}

void check_image(std::string_view flag, const raster::Image& image) {
  const bool has_known_channels =
      image.channels == raster::kGrey || image.channels == raster::kRgb || image.channels == raster::kRgba;
  const auto bytes = std::ssize(image.bytes);
  // Dividing, since the product of a caller's numbers could overflow.
  if (has_known_channels && image.width > 0 && image.height > 0 &&
      bytes / image.channels / image.width == image.height && bytes == image.pixels() * image.channels) {
    return;
  }
  fail(Fault::Input, "{} has {} bytes for {}x{} pixels of {} channels. Give a grey, RGB or RGBA image.", flag, bytes,
       image.width, image.height, image.channels);
}

void check_mask(const Mask& mask, const Request& request) {
  if (!request.init_image) fail(Fault::Input, "--mask says where to repaint a picture. Give one with --init-image.");
  if (request.hires) {
    fail(Fault::Input,
         "--mask keeps the init image's size, so it cannot go with upscaling. Upscale the result afterwards, or use "
         "--only-masked for more detail.");
  }
  check_image("--mask", mask.image);
  check_range("--mask-blur", mask.blur, 0, kMaxMaskBlur);
  check_range("--mask-padding", mask.padding, 0, kMaxImageSide);
}

void check_control(const Control& control) {
  check_image("--control-image", control.image);
  check_range("--control-strength", control.strength, 0, kMaxControlStrength);
  check_range("--control-start", control.start, 0, 1);
  check_range("--control-end", control.end, 0, 1);
  if (control.start > control.end) {
    fail(Fault::Input, "--control-start {} is after --control-end {}. Swap them.", control.start, control.end);
  }
  if (!control.canny) return;
  // The steepest gradient that bytes can have.
  constexpr int64_t kMaxThreshold = 2040;
  check_range("--canny-low", control.canny->low, 0, kMaxThreshold);
  check_range("--canny-high", control.canny->high, 0, kMaxThreshold);
}

void check_hires(const Hires& hires) {
  check_range("--hires-scale", hires.scale, 1, kMaxHiresScale);
  check_range("--hires-width", hires.width, 1, kMaxImageSide);
  check_range("--hires-height", hires.height, 1, kMaxImageSide);
  check_range("--hires-steps", hires.steps, 1, kMaxSteps);
  check_range("--hires-strength", hires.strength, 0, 1);
  if (hires.strength == 0) fail(Fault::Input, "--hires-strength 0 leaves the second pass no step to run. Raise it.");
}

void check_refiner(const Refiner& refiner) {
  check_range("--refiner-switch-at", refiner.switch_at, 0, 1);
  check_range("--refiner-strength", refiner.strength, 0, 1);
  if (refiner.switch_at && refiner.strength) {
    fail(Fault::Input,
         "--refiner-switch-at hands over an unfinished picture, and --refiner-strength draws over a finished one. Give "
         "only one of them.");
  }
}

}  // namespace

void check_limits(const Request& request) {
  check_range("--width", request.width, 1, kMaxImageSide);
  check_range("--height", request.height, 1, kMaxImageSide);
  check_range("--steps", request.steps, 1, kMaxSteps);
  check_range("--cfg-scale", request.guidance, 0, kMaxGuidance);
  check_range("--count", request.count, 1, kMaxCount);
  check_range("--batch-size", request.batch_size, 1, kMaxBatchSize);
  check_range("--eta", request.eta, 0, 1);
  check_range("--guidance-rescale", request.guidance_rescale, 0, 1);
  check_range("--strength", request.strength, 0, 1);
  check_range("--preview-interval", request.preview_interval, 0, kMaxSteps);
  if (request.preview_interval > 0 && !request.rough_previews && request.preview_vae.empty() &&
      request.tiny_vae.empty()) {
    fail(Fault::Input, "previews are decoded by a tiny VAE. Name one with --preview-vae or --taesd.");
  }
  if (request.init_image) check_image("--init-image", *request.init_image);
  if (request.mask) check_mask(*request.mask, request);
  if (std::ssize(request.controls) > kMaxControls) {
    fail(Fault::Input, "--controlnet is given {} times. Use at most {}.", request.controls.size(), kMaxControls);
  }
  for (const Control& control : request.controls) check_control(control);
  if (request.hires) check_hires(*request.hires);
  if (request.refiner) check_refiner(*request.refiner);
}

}  // namespace sfumato::pipeline
