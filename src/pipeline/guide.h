#pragma once

#include <deque>
#include <optional>

#include "pipeline/denoiser.h"
#include "pipeline/latents.h"

namespace sfumato::pipeline {

/// Makes each step's prediction of the denoiser's, for the prompts as they are at that step. Nothing leaves the device.
class Guide {
 public:
  Guide(const Workshop& workshop, const PassInputs& inputs, const Batch& batch, Latents& latents);

  /// From the register kLatent to kPrediction.
  Task predict(const Step& step, Reporter report);

 private:
  // For rescaling, each also leaves in kPositive what the prediction would be at a guidance scale of 1.
  Task predict_at_once(const Step& step, const Conditioning::Moment& prompts, Reporter report);
  Task predict_apart(const Step& step, const Conditioning::Moment& prompts, Reporter report);

  const PassInputs& in_;
  Latents& latents_;
  /// The first takes the positive prompts, and the last the negative.
  std::deque<Denoiser> denoisers_;
  std::optional<Runner> rescale_;
};

}  // namespace sfumato::pipeline
