#include "api/generate.h"

#include <fmt/core.h>

#include <chrono>

#include "api/destination.h"
#include "api/model_files.h"
#include "api/model_hash.h"
#include "image/parameters.h"
#include "image/png.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

image::Parameters parameters_of(const Options& options, const Options& found, const Request& request,
                                const Settings& settings, uint64_t seed, const std::optional<std::string>& hash) {
  image::Parameters result{request.prompt, request.negative_prompt.value_or("")};
  const auto add = [&](const char* name, const auto& value) {
    result.settings.emplace_back(name, fmt::format("{}", value));
  };
  add("Steps", settings.sampling.steps);
  add("Sampler", label_of(settings.sampling.sampler));
  add("Schedule type", label_of(settings.sampling.schedule));
  add("CFG scale", settings.guidance);
  add("Seed", seed);
  add("Size", fmt::format("{}x{}", settings.width, settings.height));
  if (hash) add("Model hash", *hash);
  add("Model", model_name(options.model, found.model));
  if (!options.overrides.vae.empty()) add("VAE", model_name(options.overrides.vae, found.overrides.vae));
  if (settings.clip_skip > 1) add("Clip skip", settings.clip_skip);
  if (options.overrides.prediction) add("Prediction", name_of(*options.overrides.prediction));
  add("RNG", label_of(request.rng));
  add("Version", fmt::format("Sfumato {}", version()));
  return result;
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
    const std::string text =
        format_parameters(parameters_of(options, session.options(), request, settings, picture.seed, hash.get()));
    const std::vector<std::byte> png = image::encode_png(picture.width, picture.height, picture.rgb, text);
    result.images.push_back({destination.write(picture.index, png), picture.seed});
    if (saved) saved(result.images.back());
  });
  result.report.seconds.total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace sfumato::api
