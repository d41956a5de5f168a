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

double even_timestep(const Sampling& sampling, Schedule spacing, int64_t step) {
  const int64_t total = sampling.noise.timesteps;
  // DPM-Solver counts the point where it ends as well.
  const int64_t points = sampling.steps + (sampling.sampler == Sampler::DpmPlusPlus2M ? 1 : 0);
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
  const bool fractional = sampling.sampler == Sampler::Euler || sampling.sampler == Sampler::EulerAncestral;
  return fractional ? timestep : std::nearbyint(timestep);
}

/// Equation 5 of Karras et al., "Elucidating the Design Space of Diffusion-Based Generative Models".
double karras_sigma(double most, double least, double along) {
  constexpr double kRho = 7;
  return std::pow(std::lerp(std::pow(most, 1 / kRho), std::pow(least, 1 / kRho), along), kRho);
}

Level uneven_level(const Sampling& sampling, const NoiseLevels& levels, int64_t step) {
  const bool whole_range = sampling.sampler == Sampler::DpmPlusPlus2M;
  const double most = levels.sigma(whole_range ? levels.last_timestep() : even_timestep(sampling, sampling.span, 0));
  const double least = levels.sigma(whole_range ? 0 : even_timestep(sampling, sampling.span, sampling.steps - 1));
  const double along = ramp(step, sampling.steps);

  const bool karras = sampling.schedule == Schedule::Karras;
  const double sigma =
      karras ? karras_sigma(most, least, along) : std::exp(std::lerp(std::log(most), std::log(least), along));
  const double timestep = levels.timestep(sigma);
  if (sampling.sampler != Sampler::DpmPlusPlus2M) return {timestep, sigma};
  return {karras ? std::nearbyint(timestep) : std::trunc(timestep), sigma};
}

}  // namespace

NoiseLevels::NoiseLevels(const checkpoint::NoiseSchedule& schedule) {
  double product = 1;
  for (int64_t timestep = 0; timestep < schedule.timesteps; ++timestep) {
    product *= 1 - beta_at(schedule, timestep);
    const auto signal = static_cast<float>(product);
    signals_.push_back(signal);
    sigmas_.push_back(std::sqrt((1 - signal) / signal));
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
  std::vector<Level> result;
  for (int64_t step = 0; step < sampling.steps; ++step) {
    if (is_evenly_timed(sampling.schedule)) {
      const double timestep = even_timestep(sampling, sampling.schedule, step);
      result.push_back({timestep, levels.sigma(timestep)});
    } else {
      result.push_back(uneven_level(sampling, levels, step));
    }
  }
  return result;
}

}  // namespace sfumato::pipeline
