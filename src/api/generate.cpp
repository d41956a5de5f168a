#include "api/generate.h"

#include <chrono>

#include "api/destination.h"
#include "api/model_files.h"
#include "api/model_hash.h"
#include "image/parameters.h"
#include "image/png.h"
#include "pipeline/record.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

pipeline::Provenance provenance_of(const Options& options, const Options& found, const ModelHash& hash) {
  const std::string& vae = options.overrides.vae;
  return {.model = model_name(options.model, found.model),
          .model_hash = hash.get(),
          .vae = vae.empty() ? std::nullopt : std::optional(model_name(vae, found.overrides.vae)),
          .prediction = options.overrides.prediction,
          .version = std::string(version())};
}

}  // namespace

Generated generate_files(const Options& options, const Request& request, const fs::path& output,
                         const Listener& listener, const std::function<void(const SavedImage&)>& saved,
                         const Facilities& facilities) {
  const auto start = std::chrono::steady_clock::now();
  check_limits(request);
  Destination destination(output, request.count);
  destination.check_spares(options.model);
  destination.check_spares(options.overrides.vae);
  Session session(options, listener, facilities);
  const ModelHash hash(session.options().model);

  Generated result;
  result.report = session.generate(request, [&](const Image& picture, const Settings& settings) {
    const std::string text = image::format_parameters(
        parameters_of(request, settings, picture.seed, provenance_of(options, session.options(), hash)));
    const std::vector<std::byte> png = image::encode_png(picture.width, picture.height, picture.rgb, text);
    result.images.push_back({destination.write(picture.index, png), picture.seed});
    if (saved) saved(result.images.back());
  });
  result.report.seconds.total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace sfumato::api
