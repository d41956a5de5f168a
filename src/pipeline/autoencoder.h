#pragma once

#include <span>
#include <vector>

#include "pipeline/plan.h"
#include "pipeline/sizes.h"
#include "pipeline/workshop.h"
#include "raster/image.h"

namespace sfumato::pipeline {

/// One half of a VAE, ready to run on one image after another, in tiles if the plan says so. Its component must have
/// been entered.
class Autoencoder {
 public:
  Autoencoder(Workshop& workshop, const VaeStage& stage)
      : model_(workshop.model), stage_(stage), runner_(workshop.model, stage, workshop.observe) {}

  /// From an `encoder_input`. Appends each cell's means, then the logarithms of their variances, to `moments`.
  Task encode(std::vector<float> pixels, std::vector<float>& moments, Reporter report);
  /// From image number `index` of the denoiser's latents to the top left corner of its picture.
  Task decode(std::span<const float> latents, int64_t index, Size size, raster::Image& picture, Reporter report = {});

 private:
  Task run(std::span<const float> input, const char* from, const char* to, std::vector<float>& output, Reporter report);

  Model& model_;
  const VaeStage& stage_;
  Runner runner_;
};

}  // namespace sfumato::pipeline
