#pragma once

#include <cstdint>
#include <optional>
#include <utility>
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
  /// Some samplers run Karras and exponential schedules between the ends of this even one.
  Schedule span = Schedule::Linspace;
  int64_t steps_offset = 1;
  bool set_alpha_to_one = false;
  /// How many evenly spaced timesteps the LCM schedule picks among.
  int64_t distilled_steps = 50;
  /// How much fresh noise a step adds, from 0 to 1, if not the sampler's `usual_eta`.
  std::optional<double> eta;

  /// The steps at either end of the schedule that are not run.
  int64_t skipped_before = 0;
  int64_t skipped_after = 0;
  /// Whether another model ran those before, as opposed to a picture standing in for them.
  bool takes_over = false;

  int64_t steps_run() const { return steps - skipped_before - skipped_after; }
};

/// The end of the schedule that image to image runs: steps times strength, rounded down, which may be none.
Sampling at_strength(Sampling whole, double strength);
/// Divides a run where the share `fraction` of the timesteps lies behind. The second part goes on from the first's
/// latent as it is. Either may have no steps.
std::pair<Sampling, Sampling> hand_over(const Sampling& run, double fraction);

/// Nothing for a sampler that has no such setting.
std::optional<double> usual_eta(Sampler sampler);
/// Zero for such a sampler, whatever was asked.
double eta_of(const Sampling& sampling);
/// Whether the sampler is for models that were distilled on the LCM schedule.
constexpr bool is_for_distilled_models(Sampler sampler) { return sampler == Sampler::Lcm || sampler == Sampler::Tcd; }

constexpr bool is_evenly_timed(Schedule schedule) { return schedule <= Schedule::Linspace; }
/// Whether the sampler moves by a fixed number of timesteps, and so needs an evenly timed schedule.
constexpr bool has_fixed_stride(Sampler sampler) { return sampler == Sampler::Ddim || sampler == Sampler::Pndm; }
/// Whether diffusers leaves the sampler's timesteps unrounded, as it does for those that came from k-diffusion.
constexpr bool takes_any_timestep(Sampler sampler) {
  return sampler == Sampler::Euler || sampler == Sampler::EulerAncestral || sampler == Sampler::Heun ||
         sampler == Sampler::Lms || sampler == Sampler::DpmPlusPlusSde;
}

/// How noisy each timestep of training was. The tables are rounded as diffusers rounds them, since it truncates some
/// timesteps that it reads from them.
class NoiseLevels {
 public:
  /// Where there is no signal at all, as with zero terminal SNR, this much stands in to keep sigma finite.
  static constexpr double kLeastSignal = 0x1p-24;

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

/// One level for each step of the whole schedule, noisiest first. Each of diffusers' schedulers spaces and rounds in
/// its own way, and a seed gives the same picture only if we do too.
std::vector<Level> schedule_levels(const Sampling& sampling, const NoiseLevels& levels);

}  // namespace sfumato::pipeline
