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

Mix operator*(double factor, Mix mix);
/// Without this, a register would be taken for its number.
inline Mix operator*(double factor, Register only) { return factor * Mix(only); }
Mix operator+(Mix sum, const Mix& more);
Mix operator-(const Mix& a, const Mix& b);

/// The history registers, used as a ring.
constexpr Register history(int64_t index) { return static_cast<Register>(kHistory0 + index % 3); }

struct Update {
  Register target;
  Mix value;
};

/// What a latent is made of, if the predictions are right: the finished latent times `signal`, plus standard normal
/// noise times `noise`.
struct Blend {
  double signal = 1;
  double noise = 0;
};

/// One pass of the denoiser, which fills kPrediction, and what is then done with it.
struct Step {
  double timestep = 0;
  /// The denoiser sees the latent times this.
  double input_scale = 1;
  /// Whether kNoise is drawn afresh for the updates.
  bool draws_noise = false;
  /// In order: each sees the results of those before it. Any register may be a target, kPrediction too.
  std::vector<Update> updates;
  /// The picture that the prediction implies, from kLatent and kPrediction as they are before the updates.
  Mix estimate = kLatent;
  /// Which of the user's steps it is part of, counted from 0 in the whole schedule.
  int64_t index = 0;
  /// What the latent holds after the updates. Where a mask keeps a picture, the latent is reset to this blend of it.
  Blend after;
};

/// A sampler as plain data. It is worked out on the host before the first step, so every sampler runs on any device
/// that can add tensors.
struct SamplingPlan {
  /// With no picture to start from, the latent starts as noise times this.
  double initial_scale = 1;
  /// Heun and DPM++ SDE have two for each of the user's steps but the last, and PNDM has two for its first.
  std::vector<Step> steps;
  /// With a picture, the latent starts as this blend of it.
  Blend start;
};

/// Needs at least one step to run.
SamplingPlan plan_sampling(const Sampling& sampling);

}  // namespace sfumato::pipeline
