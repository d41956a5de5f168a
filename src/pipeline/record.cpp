#include "pipeline/record.h"

#include <fmt/core.h>

#include "pipeline/names.h"

namespace sfumato::pipeline {

formats::Parameters parameters_of(const Request& request, const Settings& settings, uint64_t seed,
                                  const Provenance& provenance) {
  formats::Parameters result{request.prompt, request.negative_prompt.value_or("")};
  const auto add = [&](const char* name, const auto& value) {
    result.settings.emplace_back(name, fmt::format("{}", value));
  };
  add("Steps", settings.sampling.steps);
  add("Sampler", label_of(settings.sampling.sampler));
  add("Schedule type", label_of(settings.sampling.schedule));
  add("CFG scale", settings.guidance);
  add("Seed", seed);
  add("Size", fmt::format("{}x{}", settings.width, settings.height));
  if (provenance.model_hash) add("Model hash", *provenance.model_hash);
  add("Model", provenance.model);
  if (provenance.vae) add("VAE", *provenance.vae);
  if (settings.clip_skip > 1) add("Clip skip", settings.clip_skip);
  if (provenance.prediction) add("Prediction", name_of(*provenance.prediction));
  add("RNG", label_of(request.rng));
  add("Version", "Sfumato " + provenance.version);
  return result;
}

}  // namespace sfumato::pipeline
