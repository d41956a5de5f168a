#pragma once

#include <cstdint>
#include <vector>

#include "checkpoint/model_spec.h"
#include "pipeline/request.h"

namespace sfumato::pipeline {

/// Everything that decides how noise becomes a latent, apart from the model's predictions.
struct Sampling {
  Sampler sampler = Sampler::DpmPlusPlus2M;
  Schedule schedule = Schedule::Karras;
  int64_t steps = 20;
  checkpoint::Prediction prediction = checkpoint::Prediction::Epsilon;
  checkpoint::NoiseSchedule noise;

  // These are as in a diffusers scheduler's config.
  /// The Euler samplers run Karras and exponential schedules between the ends of this even one.
  Schedule span = Schedule::Linspace;
  int64_t steps_offset = 1;
  bool set_alpha_to_one = false;
};

constexpr bool is_evenly_timed(Schedule schedule) { return schedule <= Schedule::Linspace; }
/// Whether the sampler moves by a fixed number of timesteps, and so needs an evenly timed schedule.
constexpr bool has_fixed_stride(Sampler sampler) { return sampler == Sampler::Ddim || sampler == Sampler::Pndm; }

/// How noisy each timestep of training was. The tables are rounded as diffusers rounds them, since it truncates some
/// timesteps that it reads from them.
class NoiseLevels {
 public:
  explicit NoiseLevels(const checkpoint::NoiseSchedule& schedule);

  int64_t last_timestep() const { return static_cast<int64_t>(sigmas_.size()) - 1; }
  /// The share of the variance that is signal: alpha bar in the papers. Timesteps are clamped.
  double signal(int64_t timestep) const;
  /// The noise's deviation when the signal's is 1, interpolated between timesteps.
  double sigma(double timestep) const;
  /// The inverse, interpolated between logarithms.
  double timestep(double sigma) const;

 private:
  std::vector<float> signals_;
  std::vector<float> sigmas_;
  std::vector<float> log_sigmas_;
};

struct Level {
  double timestep = 0;
  double sigma = 0;
};

/// One level for each step, noisiest first. Each of diffusers' schedulers spaces and rounds in its own way, and a seed
/// gives the same picture only if we do too.
std::vector<Level> schedule_levels(const Sampling& sampling, const NoiseLevels& levels);

}  // namespace sfumato::pipeline
