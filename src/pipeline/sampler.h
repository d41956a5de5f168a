#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "pipeline/schedule.h"

namespace sfumato::pipeline {

/// Tensors of the latent's shape that stay on the device while it is sampled. All but the latent start as zeros.
enum Register : uint8_t { kLatent, kPrediction, kNoise, kHistory0, kHistory1, kHistory2, kRegisterCount };

/// A linear combination of the registers.
struct Mix {
  std::array<double, kRegisterCount> weights{};

  Mix(Register only) { weights[only] = 1; }
};

struct Update {
  Register target;
  Mix value;
};

/// One pass of the denoiser, which fills kPrediction, and what is then done with it.
struct Step {
  double timestep = 0;
  /// The denoiser sees the latent times this.
  double input_scale = 1;
  /// Whether kNoise is drawn afresh for the updates.
  bool draws_noise = false;
  /// In order: each sees the results of those before it.
  std::vector<Update> updates;
  /// The picture that the prediction implies, from kLatent and kPrediction as they are before the updates.
  Mix estimate = kLatent;
};

/// A sampler as plain data. It is worked out on the host before the first step, so every sampler runs on any device
/// that can add tensors.
struct SamplingPlan {
  /// The latent starts as noise times this.
  double initial_scale = 1;
  /// PNDM has one more than was asked for.
  std::vector<Step> steps;
};

SamplingPlan plan_sampling(const Sampling& sampling);

}  // namespace sfumato::pipeline
