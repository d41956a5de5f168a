#include "api/generate.h"

#include <chrono>

#include "api/lora_names.h"
#include "api/named_paths.h"
#include "api/studio.h"
#include "base/error.h"
#include "image/file.h"

namespace sfumato::api {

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

Generated generate_files(const Options& options, const Request& request, const fs::path& output,
                         const Listener& listener, const std::function<void(const SavedImage&)>& saved,
                         const Facilities& facilities, const Filing& filing) {
  const auto start = std::chrono::steady_clock::now();
  Request prepared = request;
  const std::string profile = read_pictures(filing.pictures, prepared, listener);
  check_limits(prepared);
  find_loras_by_name(prepared);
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
  Studio studio(options, previewing, facilities);

  Generated result;
  result.report = studio.draw(request, prepared, {filing.pictures, profile}, [&](const Picture& picture, const auto&) {
    if (picture.flagged) {
      // Its last preview would show it all the same.
      if (std::error_code ignored; !previewed.empty()) fs::remove(previewed, ignored);
      return result.flagged.push_back(picture.seed);
    }
    result.model_hash = studio.model_hash();
    const std::vector<std::byte> file = encode(picture, destination.format(), quality, listener);
    result.images.push_back({destination.write(picture.index, file), picture.seed});
    if (saved) saved(result.images.back());
  });
  result.report.seconds.total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace sfumato::api
