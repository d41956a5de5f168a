#include "api/generate.h"

#include <algorithm>
#include <chrono>

#include "api/destination.h"
#include "api/model_hash.h"
#include "api/named_paths.h"
#include "api/provenance.h"
#include "base/error.h"
#include "image/file.h"
#include "image/parameters.h"
#include "pipeline/mask.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

void check_inputs_spared(const Destination& destination, Options options, Request request, const Filing& filing) {
  destination.check_spares(options.model);
  for (const NamedPath& part : parts_of(options.overrides)) destination.check_spares(*part.path);
  for (const NamedPath& network : networks_of(request)) destination.check_spares(*network.path);
  destination.check_spares(filing.pictures.init_image, "the init image");
  destination.check_spares(filing.pictures.mask, "the mask");
  for (const std::string& control : filing.pictures.controls) destination.check_spares(control, "the control image");
  for (const fs::path& source : filing.sources) destination.check_spares(source, "the input");
}

int quality_for(image::Format format, std::optional<int64_t> asked, const Listener& listener) {
  if (!asked) return image::Saving().quality;
  if (*asked < 1 || *asked > 100)
    fail(Fault::Input, "--quality {} is out of range. Give a value from 1 to 100.", *asked);
  if (format == image::Format::Png) {
    listener.tell(Message::Kind::Warning, "--quality has no effect on a PNG. End --output in .jpg or .webp.");
  }
  return static_cast<int>(*asked);
}

raster::Image pixels_of(const Image& picture) { return {picture.width, picture.height, raster::kRgb, picture.rgb}; }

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

Generated generate_files(const Options& options, const Request& request, const fs::path& output,
                         const Listener& listener, const std::function<void(const SavedImage&)>& saved,
                         const Facilities& facilities, const Filing& filing) {
  const auto start = std::chrono::steady_clock::now();
  Request prepared = request;
  const std::string profile = read_pictures(filing.pictures, prepared, listener);
  check_limits(prepared);
  Destination destination(output, request.count);
  check_inputs_spared(destination, options, request, filing);
  const int quality = quality_for(destination.format(), filing.quality, listener);

  Listener previewing = listener;
  std::optional<Destination> preview;
  fs::path previewed;
  if (!filing.preview.empty()) {
    if (std::error_code ignored; fs::is_directory(filing.preview, ignored) || !filing.preview.has_filename()) {
      fail(Fault::Input, "--preview {} is a folder. Name a picture file.", filing.preview.string());
    }
    check_inputs_spared(preview.emplace(filing.preview, 1, "--preview"), options, request, filing);
    destination.check_spares(filing.preview, "the preview");
    previewing.preview = [&](const Image& picture) {
      previewed = preview->write(0, image::encode(preview->format(), pixels_of(picture)));
    };
  }

  prepared = facilities.locate_networks(std::move(prepared), listener);
  Session session(options, previewing, facilities);
  const ModelHash hash(session.options().model);
  pipeline::Provenance provenance = provenance_of(options, session.options(), request, prepared, filing.pictures);

  Generated result;
  result.report = session.generate(prepared, [&](const Image& picture, const Settings& settings) {
    if (picture.flagged) {
      // Its last preview would show it all the same.
      if (std::error_code ignored; !previewed.empty()) fs::remove(previewed, ignored);
      return result.flagged.push_back(picture.seed);
    }
    if (result.images.empty()) provenance.fingerprints = fingerprints_of(session.options(), prepared, settings);
    result.model_hash = provenance.model_hash = hash.get();
    const std::string text = image::format_parameters(parameters_of(prepared, settings, picture.seed, provenance));
    if (!image::holds_parameters(destination.format(), text)) {
      listener.tell(Message::Kind::Warning,
                    "the parameters text is too long for EXIF, and is left out. A PNG would hold it.");
    }
    const std::vector<std::byte> file =
        image::encode(destination.format(), with_kept_alpha(pixels_of(picture), prepared), {text, profile, quality});
    result.images.push_back({destination.write(picture.index, file), picture.seed});
    if (saved) saved(result.images.back());
  });
  result.report.seconds.total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace sfumato::api
