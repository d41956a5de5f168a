#include "pipeline/schedule.h"

#include <algorithm>
#include <cmath>

namespace sfumato::pipeline {
namespace {

/// How far point `index` of `count` is from the first to the last.
double ramp(int64_t index, int64_t count) { return count > 1 ? static_cast<double>(index) / (count - 1) : 0; }

float beta_at(const checkpoint::NoiseSchedule& schedule, int64_t timestep) {
  const double along = ramp(timestep, schedule.timesteps);
  if (schedule.curve == checkpoint::NoiseSchedule::Curve::Linear) {
    return static_cast<float>(std::lerp(schedule.beta_start, schedule.beta_end, along));
  }
  const auto root = static_cast<float>(std::lerp(std::sqrt(schedule.beta_start), std::sqrt(schedule.beta_end), along));
  return root * root;
}

/// Algorithm 1 of Lin et al., "Common Diffusion Noise Schedules and Sample Steps are Flawed".
void end_in_pure_noise(std::vector<float>& signals) {
  const float first = std::sqrt(signals.front());
  const float last = std::sqrt(signals.back());
  for (float& signal : signals) {
    const float root = first > last ? (std::sqrt(signal) - last) * (first / (first - last)) : 0;
    signal = root * root;
  }
}

/// diffusers' multistep solvers count the point where they end as one of the schedule's, and run Karras's levels over
/// all of training.
bool is_solver(Sampler sampler) {
  return sampler == Sampler::DpmPlusPlus2M || sampler == Sampler::DpmPlusPlus2MSde || sampler == Sampler::UniPc;
}

double even_timestep(const Sampling& sampling, Schedule spacing, int64_t step) {
  const int64_t total = sampling.noise.timesteps;
  const int64_t points = sampling.steps + (is_solver(sampling.sampler) ? 1 : 0);
  const int64_t from_end = points - 1 - step;

  if (spacing == Schedule::Leading) {
    return std::min(from_end * std::max<int64_t>(total / points, 1) + sampling.steps_offset, total - 1);
  }
  if (spacing == Schedule::Trailing) {
    // The arithmetic of NumPy's arange, which decides the ties.
    const double stride = (total - static_cast<double>(total) / sampling.steps) - total;
    const double travelled = step * stride;
    return std::max(std::nearbyint(total + travelled) - 1, 0.0);
  }
  const double timestep = points > 1 ? from_end * (static_cast<double>(total - 1) / (points - 1)) : 0;
  return takes_any_timestep(sampling.sampler) ? timestep : std::nearbyint(timestep);
}

/// The timesteps of distillation are a trailing schedule, so with more steps than it has, that is what goes on.
double distilled_timestep(const Sampling& sampling, int64_t step) {
  const int64_t choices = std::min(sampling.distilled_steps, sampling.noise.timesteps);
  if (sampling.steps > choices) return even_timestep(sampling, Schedule::Trailing, step);
  const auto passed = static_cast<int64_t>(step * (static_cast<double>(choices) / sampling.steps));
  const int64_t stride = sampling.noise.timesteps / choices;
  return (choices - passed) * stride - 1;
}

/// Equation 5 of Karras et al., "Elucidating the Design Space of Diffusion-Based Generative Models".
double karras_sigma(double most, double least, double along) {
  constexpr double kRho = 7;
  return std::pow(std::lerp(std::pow(most, 1 / kRho), std::pow(least, 1 / kRho), along), kRho);
}

Level uneven_level(const Sampling& sampling, const NoiseLevels& levels, int64_t step) {
  const bool whole_range = is_solver(sampling.sampler);
  const double most = levels.sigma(whole_range ? levels.last_timestep() : even_timestep(sampling, sampling.span, 0));
  const double least = levels.sigma(whole_range ? 0 : even_timestep(sampling, sampling.span, sampling.steps - 1));
  const double along = ramp(step, sampling.steps);

  const bool karras = sampling.schedule == Schedule::Karras;
  const double sigma =
      karras ? karras_sigma(most, least, along) : std::exp(std::lerp(std::log(most), std::log(least), along));
  const double timestep = levels.timestep(sigma);
  if (!whole_range) return {timestep, sigma};
  return {karras ? std::nearbyint(timestep) : std::trunc(timestep), sigma};
}

}  // namespace

NoiseLevels::NoiseLevels(const checkpoint::NoiseSchedule& schedule) {
  double product = 1;
  for (int64_t timestep = 0; timestep < schedule.timesteps; ++timestep) {
    product *= 1 - beta_at(schedule, timestep);
    signals_.push_back(static_cast<float>(product));
  }
  if (schedule.zero_terminal_snr) end_in_pure_noise(signals_);
  for (const float signal : signals_) {
    const float finite = signal > 0 ? signal : static_cast<float>(kLeastSignal);
    sigmas_.push_back(std::sqrt((1 - finite) / finite));
    log_sigmas_.push_back(static_cast<float>(std::log(static_cast<double>(sigmas_.back()))));
  }
}

double NoiseLevels::signal(int64_t timestep) const {
  return signals_[std::clamp<int64_t>(timestep, 0, last_timestep())];
}

double NoiseLevels::sigma(double timestep) const {
  const int64_t below = std::clamp<int64_t>(static_cast<int64_t>(timestep), 0, last_timestep() - 1);
  return std::lerp(double{sigmas_[below]}, double{sigmas_[below + 1]}, timestep - below);
}

double NoiseLevels::timestep(double sigma) const {
  const double wanted = std::log(sigma);
  const int64_t above = std::upper_bound(log_sigmas_.begin(), log_sigmas_.end(), wanted) - log_sigmas_.begin();
  const int64_t below = std::clamp<int64_t>(above - 1, 0, last_timestep() - 1);
  return below + std::clamp((wanted - log_sigmas_[below]) / (log_sigmas_[below + 1] - log_sigmas_[below]), 0.0, 1.0);
}

std::vector<Level> schedule_levels(const Sampling& sampling, const NoiseLevels& levels) {
  const auto level_at = [&](double timestep) { return Level{timestep, levels.sigma(timestep)}; };
  std::vector<Level> result;
  for (int64_t step = 0; step < sampling.steps; ++step) {
    if (is_evenly_timed(sampling.schedule)) {
      result.push_back(level_at(even_timestep(sampling, sampling.schedule, step)));
    } else if (sampling.schedule == Schedule::Lcm) {
      result.push_back(level_at(distilled_timestep(sampling, step)));
    } else {
      result.push_back(uneven_level(sampling, levels, step));
    }
  }
  return result;
}

Sampling at_strength(Sampling whole, double strength) {
  whole.skipped_before = whole.steps - static_cast<int64_t>(whole.steps * std::clamp(strength, 0.0, 1.0));
  return whole;
}

std::pair<Sampling, Sampling> hand_over(const Sampling& run, double fraction) {
  const double cutoff = std::nearbyint(run.noise.timesteps - fraction * run.noise.timesteps);
  const int64_t noisier = std::ranges::count_if(schedule_levels(run, NoiseLevels(run.noise)),
                                                [&](const Level& level) { return level.timestep >= cutoff; });
  const int64_t step = std::clamp(noisier, run.skipped_before, run.steps - run.skipped_after);
  Sampling first = run;
  Sampling second = run;
  first.skipped_after = run.steps - step;
  second.skipped_before = step;
  second.takes_over = run.takes_over || first.steps_run() > 0;
  return {first, second};
}

std::optional<double> usual_eta(Sampler sampler) {
  switch (sampler) {
    case Sampler::EulerAncestral:
    case Sampler::DpmPlusPlus2MSde:
    case Sampler::DpmPlusPlusSde: return 1;
    case Sampler::Tcd: return 0.3;
    case Sampler::Ddim: return 0;
    default: return std::nullopt;
  }
}

double eta_of(const Sampling& sampling) {
  const std::optional<double> usual = usual_eta(sampling.sampler);
  return usual ? sampling.eta.value_or(*usual) : 0;
}

}  // namespace sfumato::pipeline
