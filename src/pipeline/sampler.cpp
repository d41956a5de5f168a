#include "pipeline/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::Prediction;

Mix operator*(double factor, Mix mix) {
  for (double& weight : mix.weights) weight *= factor;
  return mix;
}

Mix operator+(Mix sum, const Mix& more) {
  for (size_t i = 0; i < kRegisterCount; ++i) sum.weights[i] += more.weights[i];
  return sum;
}

Mix operator-(const Mix& a, const Mix& b) { return a + -1.0 * b; }

/// The history registers, used as a ring.
Mix history(size_t index) { return static_cast<Register>(kHistory0 + index % 3); }
Update remember(size_t index, const Mix& value) { return {static_cast<Register>(kHistory0 + index % 3), value}; }

class Planner {
 public:
  explicit Planner(const Sampling& sampling)
      : sampling_(sampling), table_(sampling.noise), levels_(schedule_levels(sampling, table_)) {}

  // In these two the latent is the picture plus sigma times noise, as in Karras et al.

  SamplingPlan euler(bool ancestral) const {
    const Schedule spacing = is_evenly_timed(sampling_.schedule) ? sampling_.schedule : sampling_.span;
    SamplingPlan plan{.initial_scale = spacing == Schedule::Leading ? deviation(0) : sigma(0)};
    for (size_t i = 0; i < levels_.size(); ++i) {
      const double next = sigma(i + 1);
      // An ancestral step goes further down, then adds the noise that brings it back up to the next level.
      const double down = ancestral ? next * next / sigma(i) : next;
      const double up = std::sqrt(std::max(next * next - down * down, 0.0));
      Step step = step_at(i);
      step.draws_noise = ancestral;
      step.updates = {{kLatent, towards(denoised(i), down / sigma(i)) + (ancestral ? up : 0) * Mix(kNoise)}};
      plan.steps.push_back(step);
    }
    return plan;
  }

  /// Algorithm 2 of Lu et al., "DPM-Solver++".
  SamplingPlan dpm_plus_plus_2m() const {
    SamplingPlan plan{.initial_scale = deviation(0)};
    for (size_t i = 0; i < levels_.size(); ++i) {
      Mix target = history(i);
      if (i > 0 && sigma(i + 1) > 0 && sigma(i - 1) > sigma(i)) {
        const double stride_ratio = std::log(sigma(i) / sigma(i + 1)) / std::log(sigma(i - 1) / sigma(i));
        target = target + stride_ratio / 2 * (history(i) - history(i - 1));
      }
      Step step = step_at(i);
      step.updates = {remember(i, denoised(i)), {kLatent, towards(target, sigma(i + 1) / sigma(i))}};
      plan.steps.push_back(step);
    }
    return plan;
  }

  // In these two the latent keeps a variance of 1, as in Ho et al.

  SamplingPlan ddim() const {
    SamplingPlan plan;
    for (size_t i = 0; i < levels_.size(); ++i) plan.steps.push_back(stride_from(i, kPrediction));
    return plan;
  }

  /// The linear multistep method of Liu et al., "Pseudo Numerical Methods for Diffusion Models on Manifolds".
  SamplingPlan pndm() const {
    SamplingPlan plan;
    for (size_t i = 0; i < levels_.size(); ++i) {
      Step step = stride_from(i, adams_bashforth(i));
      step.updates.push_back(remember(i, kPrediction));
      plan.steps.push_back(step);
    }
    if (levels_.size() == 1) return plan;

    // With no history yet, the first stride is taken again from where it began, with the mean of both ends' slopes.
    std::vector<Update>& first = plan.steps.front().updates;
    first.insert(first.begin(), remember(1, kLatent));
    const Mix mean = 0.5 * (history(0) + kPrediction);
    const Update retake{kLatent, transfer(history(1), mean, timestep(1) + stride(), timestep(1))};
    plan.steps.insert(plan.steps.begin() + 1,
                      Step{.timestep = levels_[1].timestep, .updates = {retake}, .estimate = plan.steps[1].estimate});
    return plan;
  }

 private:
  double sigma(size_t i) const { return i < levels_.size() ? levels_[i].sigma : 0; }
  double deviation(size_t i) const { return std::sqrt(sigma(i) * sigma(i) + 1); }
  Step step_at(size_t i) const {
    return {.timestep = levels_[i].timestep, .input_scale = 1 / deviation(i), .estimate = denoised(i)};
  }

  /// The picture that the prediction implies.
  Mix denoised(size_t i) const {
    if (sampling_.prediction == Prediction::Epsilon) return Mix(kLatent) - sigma(i) * Mix(kPrediction);
    return 1 / deviation(i) * (1 / deviation(i) * Mix(kLatent) - sigma(i) * Mix(kPrediction));
  }

  /// The latent moved to `target`, but for the share `kept` of the distance.
  static Mix towards(const Mix& target, double kept) { return target + kept * (Mix(kLatent) - target); }

  int64_t timestep(size_t i) const { return static_cast<int64_t>(levels_[i].timestep); }
  int64_t stride() const { return sampling_.noise.timesteps / sampling_.steps; }

  /// The latent at a timestep, taken apart.
  struct Parts {
    Mix picture;
    Mix noise;
  };
  Parts parts_of(const Mix& latent, const Mix& prediction, int64_t at) const {
    const double signal = std::sqrt(table_.signal(at));
    const double spread = std::sqrt(1 - table_.signal(at));
    const Mix noise = sampling_.prediction == Prediction::Epsilon ? prediction : signal * prediction + spread * latent;
    return {1 / signal * (latent - spread * noise), noise};
  }

  /// Equation 12 of Song et al., "Denoising Diffusion Implicit Models", with no added noise.
  Mix transfer(const Mix& latent, const Mix& prediction, int64_t from, int64_t to) const {
    const auto [picture, noise] = parts_of(latent, prediction, from);
    const double next = to < 0 && sampling_.set_alpha_to_one ? 1 : table_.signal(to);
    return std::sqrt(next) * picture + std::sqrt(1 - next) * noise;
  }

  Step stride_from(size_t i, const Mix& prediction) const {
    const Update update{kLatent, transfer(kLatent, prediction, timestep(i), timestep(i) - stride())};
    return {.timestep = levels_[i].timestep,
            .updates = {update},
            .estimate = parts_of(kLatent, kPrediction, timestep(i)).picture};
  }

  static Mix adams_bashforth(size_t i) {
    const Mix now = kPrediction;
    if (i == 0) return now;
    if (i == 1) return 1.0 / 2 * (3 * now - history(0));
    if (i == 2) return 1.0 / 12 * (23 * now - 16 * history(1) + 5 * history(0));
    return 1.0 / 24 * (55 * now - 59 * history(i - 1) + 37 * history(i - 2) - 9 * history(i - 3));
  }

  const Sampling& sampling_;
  NoiseLevels table_;
  std::vector<Level> levels_;
};

}  // namespace

SamplingPlan plan_sampling(const Sampling& sampling) {
  ensure(is_evenly_timed(sampling.schedule) || !has_fixed_stride(sampling.sampler), "this sampler needs even steps");
  const Planner planner(sampling);
  switch (sampling.sampler) {
    case Sampler::Euler: return planner.euler(false);
    case Sampler::EulerAncestral: return planner.euler(true);
    case Sampler::DpmPlusPlus2M: return planner.dpm_plus_plus_2m();
    case Sampler::Ddim: return planner.ddim();
    case Sampler::Pndm: return planner.pndm();
  }
  fail(Fault::Internal, "unknown sampler");
}

}  // namespace sfumato::pipeline
