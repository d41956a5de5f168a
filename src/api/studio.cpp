#include "api/studio.h"

#include <algorithm>
#include <utility>

#include "api/provenance.h"
#include "base/error.h"
#include "image/parameters.h"
#include "pipeline/mask.h"

namespace sfumato::api {
namespace {

/// The model sees a transparent picture on white. What inpainting has kept gets its transparency back.
raster::Image with_kept_alpha(raster::Image drawn, const Request& request) {
  if (!request.mask || request.init_image->channels != raster::kRgba) return drawn;
  const raster::Image& photo = *request.init_image;
  if (drawn.width != photo.width || drawn.height != photo.height) return drawn;
  const raster::Image flat = raster::to_rgb(photo);
  const raster::Image coverage = pipeline::coverage_of(*request.mask, photo);
  raster::Image result = raster::with_alpha(drawn, raster::alpha_of(drawn));
  for (int64_t y = 0; y < photo.height; ++y) {
    for (int64_t x = 0; x < photo.width; ++x) {
      const bool is_marked = *coverage.at(x, y) >= pipeline::kRepainted;
      if (is_marked || !std::equal(flat.at(x, y), flat.at(x + 1, y), drawn.at(x, y))) continue;
      std::copy_n(photo.at(x, y), raster::kRgba, result.at(x, y));
    }
  }
  return result;
}

}  // namespace

Studio::Studio(const Options& options, Listener listener, const Facilities& facilities)
    : asked_(options), session_(options, std::move(listener), facilities), hash_(session_.options().model) {}

Report Studio::draw(const Request& asked, const Request& prepared, const Origins& origins, const Deliver& deliver) {
  pipeline::Provenance provenance = provenance_of(asked_, session_.options(), asked, prepared, origins.files);
  bool is_first = true;
  return session_.generate(prepared, [&](const Image& drawn, const Settings& settings) {
    // Only the settings tell which LoRAs the prompt names.
    if (std::exchange(is_first, false))
      provenance.fingerprints = fingerprints_of(session_.options(), prepared, settings);
    written_hash_ = provenance.model_hash = hash_.get();
    deliver({.index = drawn.index,
             .seed = drawn.seed,
             .flagged = drawn.flagged,
             .pixels = drawn.flagged ? pixels_of(drawn) : with_kept_alpha(pixels_of(drawn), prepared),
             .parameters = image::format_parameters(parameters_of(prepared, settings, drawn.seed, provenance)),
             .colour_profile = origins.colour_profile},
            settings);
  });
}

raster::Image pixels_of(const Image& image) { return {image.width, image.height, raster::kRgb, image.rgb}; }

int quality_for(image::Format format, std::optional<int64_t> asked, const Listener& listener) {
  if (!asked) return image::Saving().quality;
  if (*asked < 1 || *asked > 100)
    fail(Fault::Input, "--quality {} is out of range. Give a value from 1 to 100.", *asked);
  if (format == image::Format::Png) {
    listener.tell(Message::Kind::Warning, "--quality has no effect on a PNG. End --output in .jpg or .webp.");
  }
  return static_cast<int>(*asked);
}

std::vector<std::byte> encode(const Picture& picture, image::Format format, int quality, const Listener& listener) {
  if (!image::holds_parameters(format, picture.parameters)) {
    listener.tell(Message::Kind::Warning,
                  "the parameters text is too long for EXIF, and is left out. A PNG would hold it.");
  }
  return image::encode(format, picture.pixels, {picture.parameters, picture.colour_profile, quality});
}

}  // namespace sfumato::api
