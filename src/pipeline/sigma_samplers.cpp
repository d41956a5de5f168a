#include "pipeline/sigma_samplers.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

double deviation(double sigma) { return std::sqrt(sigma * sigma + 1); }

/// `from` moved to `target`, but for the share `kept` of the distance.
Mix towards(const Mix& target, double kept, const Mix& from = kLatent) { return target + kept * (from - target); }

/// The integral from `from` to `to` of the polynomial that is 1 at one of up to four points and 0 at the others.
double lagrange_integral(std::span<const double> points, size_t one, double from, double to) {
  const double half = (to - from) / 2;
  double sum = 0;
  // Gauss's rule for two points is exact for cubics.
  for (const double node : {-std::numbers::inv_sqrt3, std::numbers::inv_sqrt3}) {
    double term = half;
    for (size_t other = 0; other < points.size(); ++other) {
      if (other != one) term *= (from + half + half * node - points[other]) / (points[one] - points[other]);
    }
    sum += term;
  }
  return sum;
}

class Planner {
 public:
  explicit Planner(const Sampling& sampling)
      : sampling_(sampling),
        table_(sampling.noise),
        levels_(schedule_levels(sampling, table_)),
        eta_(eta_of(sampling)) {}

  SamplingPlan plan() && {
    const int64_t first = sampling_.skipped_before;
    for (int64_t i = first; i < first + sampling_.steps_run(); ++i) add_step(i);
    return {.initial_scale = starts_with_signal() ? deviation(sigma(first)) : sigma(first),
            .steps = std::move(passes_),
            .start = {1, sigma(first)}};
  }

 private:
  void add_step(int64_t i) {
    switch (sampling_.sampler) {
      case Sampler::Euler:
      case Sampler::EulerAncestral: return euler(i);
      // Heun's correction grows with the ratio of the two levels, and from pure noise would swamp the picture.
      case Sampler::Heun: return is_last(i) || is_pure_noise(i) ? euler(i) : heun(i);
      case Sampler::Lms: return linear_multistep(i);
      case Sampler::DpmPlusPlus2M:
      case Sampler::DpmPlusPlus2MSde: return dpm_multistep(i);
      case Sampler::DpmPlusPlusSde: return is_last(i) ? euler(i) : dpm_midpoint(i);
      case Sampler::UniPc: return unipc(i);
      case Sampler::Lcm: return lcm(i);
      case Sampler::Tcd: return tcd(i);
      case Sampler::Ddim:
      case Sampler::Pndm: break;
    }
    fail(Fault::Internal, "this sampler does not go by noise levels");
  }

  void euler(int64_t i) {
    const auto [down, up] = detour(sigma(i), sigma(i + 1));
    Step& pass = add_pass(i);
    pass.draws_noise = sampling_.sampler == Sampler::EulerAncestral;
    pass.updates = {{kLatent, towards(pass.estimate, down / sigma(i)) + up * kNoise}};
  }

  /// Algorithm 1 of Karras et al.: Euler's step is taken again with the mean of both ends' slopes.
  void heun(int64_t i) {
    const double stride = sigma(i + 1) - sigma(i);
    add_pass(i).updates = {{kHistory0, kLatent + stride / 2 * slope(sigma(i))},
                           {kLatent, kLatent + stride * slope(sigma(i))}};
    add_pass(i, levels_[i + 1]).updates = {{kLatent, kHistory0 + stride / 2 * slope(sigma(i + 1))}};
  }

  /// Adams and Bashforth's method on uneven steps: integrates the polynomial through the last four slopes.
  void linear_multistep(int64_t i) {
    std::vector<double> points{sigma(i)};
    for (int64_t later = i; points.size() < 4 && has_history(later); --later) points.push_back(sigma(later - 1));
    Mix next = kLatent;
    for (int64_t back = 0; back < std::ssize(points); ++back) {
      const Register earlier_slope = back == 0 ? kPrediction : history(i - back);
      next = next + lagrange_integral(points, back, sigma(i), sigma(i + 1)) * earlier_slope;
    }
    add_pass(i).updates = {{kPrediction, slope(sigma(i))}, {kLatent, next}, {history(i), kPrediction}};
  }

  /// Algorithm 2 of Lu et al., "DPM-Solver++", and with eta its stochastic form.
  void dpm_multistep(int64_t i) {
    const double ratio = sigma(i + 1) / sigma(i);
    const double up = sigma(i + 1) * std::sqrt(1 - std::pow(ratio, 2 * eta_));
    const Mix target = extrapolate(i, history(i), history(i + 2));
    Step& pass = add_pass(i);
    pass.draws_noise = sampling_.sampler == Sampler::DpmPlusPlus2MSde;
    pass.updates = {{history(i), pass.estimate}, {kLatent, towards(target, std::pow(ratio, 1 + eta_)) + up * kNoise}};
  }

  /// Their Algorithm 1, with noise: an ancestral step half way finds the estimate with which to go the whole way.
  void dpm_midpoint(int64_t i) {
    const double middle = std::sqrt(sigma(i) * sigma(i + 1));
    const Detour half = detour(sigma(i), middle);
    const Detour whole = detour(sigma(i), sigma(i + 1));
    // Both follow one Brownian path in sigma, so the first draw is this share of the whole step's variance.
    const double shared = sigma(i) / (sigma(i) + middle);
    const double kept = whole.down / sigma(i);

    Step& first = add_pass(i);
    first.draws_noise = true;
    first.updates = {{kHistory0, kept * kLatent + whole.up * std::sqrt(shared) * kNoise},
                     {kLatent, towards(first.estimate, half.down / sigma(i)) + half.up * kNoise}};
    first.after = {1, middle};

    Step& second = add_pass(i, {table_.timestep(middle), middle});
    second.draws_noise = true;
    second.updates = {{kLatent, kHistory0 + (1 - kept) * second.estimate + whole.up * std::sqrt(1 - shared) * kNoise}};
  }

  /// Zhao et al., "UniPC", of order 2 with B(h) = exp(h) - 1. Each pass corrects the step before, then predicts as
  /// DPM++ 2M does. kHistory0 holds the corrected latent, and the other two take turns at the estimates.
  void unipc(int64_t i) {
    const Register previous = i % 2 == 0 ? kHistory1 : kHistory2;
    const Register oldest = i % 2 == 0 ? kHistory2 : kHistory1;
    Step& pass = add_pass(i);
    pass.updates = {{kPrediction, pass.estimate},
                    {kHistory0, has_history(i) ? unipc_correction(i, previous, oldest) : kLatent},
                    {kLatent, towards(extrapolate(i, kPrediction, previous), sigma(i + 1) / sigma(i), kHistory0)},
                    {oldest, kPrediction}};
  }

  Mix unipc_correction(int64_t i, const Mix& previous, const Mix& oldest) const {
    const double kept = sigma(i) / sigma(i - 1);
    const Mix rise = kPrediction - previous;
    if (!has_history(i - 1)) return towards(previous + 0.5 * rise, kept, kHistory0);

    const double h = std::log(kept);
    const double behind = std::log(sigma(i - 2) / sigma(i - 1)) / h;
    const double phi = std::expm1(h) / h - 1;
    const double first_moment = phi / std::expm1(h);
    const double second_moment = (2 * phi / h - 1) / std::expm1(h);
    const double weight = (first_moment - second_moment) / (1 - behind);
    return towards(previous + weight / behind * (oldest - previous) + (first_moment - weight) * rise, kept, kHistory0);
  }

  /// Luo et al., "Latent Consistency Models": jumps to the picture, then adds the next level's noise afresh.
  void lcm(int64_t i) {
    // The boundary condition, by which at timestep 0 the result is the input. This is in deviations of the data.
    const double time = levels_[i].timestep * 10 / 0.5;
    const double skip = 1 / (time * time + 1);
    Step& pass = add_pass(i);
    pass.draws_noise = !is_last(i);
    const Mix picture = time * std::sqrt(skip) * pass.estimate + skip * pass.input_scale * kLatent;
    pass.updates = {{kLatent, picture + sigma(i + 1) * kNoise}};
  }

  /// Zheng et al., "Trajectory Consistency Distillation": a detour by the share eta of the next timestep.
  void tcd(int64_t i) {
    Step& pass = add_pass(i);
    if (is_last(i)) {
      // It ends at timestep 0, where a little noise is left, and with a variance of 1.
      pass.updates = {{kLatent, 1 / deviation(table_.sigma(0)) * towards(pass.estimate, table_.sigma(0) / sigma(i))}};
      return;
    }
    // In single precision, as diffusers has it, since the product is often all but whole.
    const float lower = static_cast<float>(1 - eta_) * static_cast<float>(levels_[i + 1].timestep);
    const double down = eta_ > 0 ? std::min(table_.sigma(std::floor(lower)), sigma(i + 1)) : sigma(i + 1);
    pass.draws_noise = eta_ > 0;
    pass.updates = {{kLatent, towards(pass.estimate, down / sigma(i)) + noise_between(down, sigma(i + 1)) * kNoise}};
  }

  /// A pass of step `i` at its own level, or at another. The reference lasts until the next.
  Step& add_pass(int64_t i) { return add_pass(i, levels_[i]); }
  Step& add_pass(int64_t i, const Level& at) {
    return passes_.emplace_back(Step{.timestep = at.timestep,
                                     .input_scale = 1 / deviation(at.sigma),
                                     .estimate = denoised(at.sigma),
                                     .index = i,
                                     .after = {1, sigma(i + 1)}});
  }

  double sigma(int64_t i) const { return i < sampling_.steps ? levels_[i].sigma : 0; }
  bool is_last(int64_t i) const { return i + 1 == sampling_.steps; }
  bool is_pure_noise(int64_t i) const { return table_.signal(std::llround(levels_[i].timestep)) == 0; }
  /// Whether this run took the step before `i`, and from another level, which very many steps may not.
  bool has_history(int64_t i) const { return i > sampling_.skipped_before && sigma(i - 1) > sigma(i); }

  /// Whether the first noise also stands in for the picture's share of the variance, as diffusers decides it.
  bool starts_with_signal() const {
    const Schedule spacing = is_evenly_timed(sampling_.schedule) ? sampling_.schedule : sampling_.span;
    return !takes_any_timestep(sampling_.sampler) || spacing == Schedule::Leading;
  }

  /// The picture that the prediction implies.
  Mix denoised(double at) const {
    if (sampling_.prediction == checkpoint::Prediction::Epsilon) return kLatent - at * kPrediction;
    return 1 / deviation(at) * (1 / deviation(at) * kLatent - at * kPrediction);
  }
  /// The latent's derivative by sigma.
  Mix slope(double at) const { return 1 / at * (kLatent - denoised(at)); }

  /// The estimate half way through step `i`, by the line through its own and the one before.
  Mix extrapolate(int64_t i, const Mix& now, const Mix& before) const {
    if (!has_history(i) || is_last(i)) return now;
    const double stride_ratio = std::log(sigma(i) / sigma(i + 1)) / std::log(sigma(i - 1) / sigma(i));
    return now + stride_ratio / 2 * (now - before);
  }

  /// An ancestral step goes further down, then adds the noise that brings it back up to the next level.
  struct Detour {
    double down;
    double up;
  };
  Detour detour(double from, double to) const {
    const double down = to * std::sqrt(std::lerp(1.0, to / from * to / from, eta_ * eta_));
    return {down, noise_between(down, to)};
  }
  static double noise_between(double low, double high) { return std::sqrt(std::max(high * high - low * low, 0.0)); }

  const Sampling& sampling_;
  NoiseLevels table_;
  std::vector<Level> levels_;
  double eta_;
  std::vector<Step> passes_;
};

}  // namespace

SamplingPlan plan_by_sigmas(const Sampling& sampling) { return Planner(sampling).plan(); }

}  // namespace sfumato::pipeline
