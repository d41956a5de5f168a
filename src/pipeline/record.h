#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/parameters.h"
#include "pipeline/settings.h"

namespace sfumato::pipeline {

/// What only the host knows of how an image was made.
struct Provenance {
  std::string model;
  std::optional<std::string> model_hash;
  /// These two only if the user gave them.
  std::optional<std::string> vae;
  std::optional<checkpoint::Prediction> prediction;
  /// Sfumato's.
  std::string version;
};

/// All that it takes to draw the image again, in AUTOMATIC1111's words.
formats::Parameters parameters_of(const Request& request, const Settings& settings, uint64_t seed,
                                  const Provenance& provenance);

}  // namespace sfumato::pipeline
