#include "pipeline/stride_samplers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

Mix adams_bashforth(int64_t i) {
  const Mix now = kPrediction;
  const auto before = [&](int64_t steps) { return Mix(history(i - steps)); };
  if (i == 0) return now;
  if (i == 1) return 1.0 / 2 * (3 * now - before(1));
  if (i == 2) return 1.0 / 12 * (23 * now - 16 * before(1) + 5 * before(2));
  return 1.0 / 24 * (55 * now - 59 * before(1) + 37 * before(2) - 9 * before(3));
}

class Planner {
 public:
  explicit Planner(const Sampling& sampling)
      : sampling_(sampling), table_(sampling.noise), levels_(schedule_levels(sampling, table_)) {}

  SamplingPlan plan() const {
    const std::vector<int64_t> visits = levels_visited();
    const int64_t passes = std::ssize(visits);
    const int64_t end = sampling_.steps - sampling_.skipped_after;
    SamplingPlan plan{.start = blend(visits.front())};
    for (int64_t pass = 0; pass < passes; ++pass) {
      const int64_t at = timestep(visits[pass]);
      Step step{.timestep = levels_[visits[pass]].timestep,
                .draws_noise = eta_of(sampling_) > 0,
                .updates = sampling_.sampler == Sampler::Ddim ? ddim(at) : pndm(at, pass, passes),
                .estimate = parts_of(kLatent, kPrediction, at).picture,
                .index = std::max(end - (passes - pass), sampling_.skipped_before),
                .after = blend(pass + 1 < passes ? visits[pass + 1] : end)};
      plan.steps.push_back(std::move(step));
    }
    return plan;
  }

 private:
  /// PNDM visits its second level twice. To start from a picture, diffusers drops passes and not steps, so it starts
  /// a level higher.
  std::vector<int64_t> levels_visited() const {
    const int64_t first = sampling_.takes_over ? sampling_.skipped_before : 0;
    std::vector<int64_t> visits(sampling_.steps - sampling_.skipped_after - first);
    std::iota(visits.begin(), visits.end(), first);
    if (sampling_.sampler == Sampler::Pndm && visits.size() > 1) visits.insert(visits.begin() + 1, first + 1);
    visits.erase(visits.begin(), visits.begin() + (sampling_.skipped_before - first));
    return visits;
  }

  std::vector<Update> ddim(int64_t at) const { return {{kLatent, transfer(kLatent, kPrediction, at, at - stride())}}; }

  /// The linear multistep method of Liu et al., "Pseudo Numerical Methods for Diffusion Models on Manifolds". With no
  /// history yet, the first stride is taken again from where it began, with the mean of both ends' slopes.
  std::vector<Update> pndm(int64_t at, int64_t pass, int64_t passes) const {
    if (pass == 1) return {{kLatent, transfer(kHistory1, 0.5 * (kHistory0 + Mix(kPrediction)), at + stride(), at)}};
    const int64_t strides = std::max<int64_t>(pass - 1, 0);
    std::vector<Update> updates{{kLatent, transfer(kLatent, adams_bashforth(strides), at, at - stride())},
                                {history(strides), kPrediction}};
    if (pass == 0 && passes > 1) updates.insert(updates.begin(), {kHistory1, kLatent});
    return updates;
  }

  int64_t timestep(int64_t i) const { return static_cast<int64_t>(levels_[i].timestep); }
  int64_t stride() const { return sampling_.noise.timesteps / sampling_.steps; }

  Blend blend(int64_t i) const {
    const double signal = i < sampling_.steps ? table_.signal(timestep(i)) : 1;
    return {std::sqrt(signal), std::sqrt(1 - signal)};
  }

  /// The latent at a timestep, taken apart.
  struct Parts {
    Mix picture;
    Mix noise;
  };
  Parts parts_of(const Mix& latent, const Mix& prediction, int64_t at) const {
    const double signal = std::sqrt(table_.signal(at));
    const double spread = std::sqrt(1 - table_.signal(at));
    if (sampling_.prediction == checkpoint::Prediction::Velocity) {
      return {signal * latent - spread * prediction, signal * prediction + spread * latent};
    }
    return {1 / std::max(signal, std::sqrt(NoiseLevels::kLeastSignal)) * (latent - spread * prediction), prediction};
  }

  /// Equations 12 and 16 of Song et al., "Denoising Diffusion Implicit Models".
  Mix transfer(const Mix& latent, const Mix& prediction, int64_t from, int64_t to) const {
    const auto [picture, noise] = parts_of(latent, prediction, from);
    const double now = table_.signal(from);
    const double next = to < 0 && sampling_.set_alpha_to_one ? 1 : table_.signal(to);
    const double eta = eta_of(sampling_);
    const double fresh = eta > 0 ? eta * eta * (1 - next) / (1 - now) * (1 - now / next) : 0;
    return std::sqrt(next) * picture + std::sqrt(std::max(1 - next - fresh, 0.0)) * noise + std::sqrt(fresh) * kNoise;
  }

  const Sampling& sampling_;
  NoiseLevels table_;
  std::vector<Level> levels_;
};

}  // namespace

SamplingPlan plan_by_strides(const Sampling& sampling) {
  ensure(is_evenly_timed(sampling.schedule), "this sampler needs even steps");
  return Planner(sampling).plan();
}

}  // namespace sfumato::pipeline
