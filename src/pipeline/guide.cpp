#include "pipeline/guide.h"

#include <utility>

#include "pipeline/graphs.h"

namespace sfumato::pipeline {

Guide::Guide(const Workshop& workshop, const PassInputs& inputs, const Batch& batch, Latents& latents)
    : in_(inputs), latents_(latents) {
  const StepStages& stages = inputs.stages.batches.at(batch.images);
  for (const DenoiserStages& each : stages.denoisers) denoisers_.emplace_back(workshop, inputs, each, batch);
  if (!stages.rescale) return;
  rescale_.emplace(workshop.model, *stages.rescale, workshop.observe);
  rescale_->fill(port::kOnes, 1);
  rescale_->fill(port::kWeights, static_cast<float>(inputs.settings.guidance_rescale));
}

Task Guide::predict(const Step& step, Reporter report) {
  const Conditioning::Moment prompts = in_.conditioning.at(step.index - in_.pass.origin);
  if (in_.pass.sums) {
    co_await predict_apart(step, prompts, std::move(report));
  } else {
    co_await predict_at_once(step, prompts, std::move(report));
  }
  if (!rescale_) co_return;
  rescale_->bind(port::kPrediction, latents_[kPrediction]);
  rescale_->bind(port::kPositive, latents_[Latents::kPositive]);
  co_await latents_.compute(kPrediction, *rescale_, port::kMix);
}

Task Guide::predict_at_once(const Step& step, const Conditioning::Moment& prompts, Reporter report) {
  Denoiser& denoiser = denoisers_.front();
  denoiser.read(prompts.negative, prompts.positives.front().encoded);
  denoiser.bind(port::kPrediction, latents_[kPrediction]);
  if (rescale_) denoiser.bind(port::kPositive, latents_[Latents::kPositive]);
  co_await denoiser.run(step, latents_[kLatent], std::move(report));
}

Task Guide::predict_apart(const Step& step, const Conditioning::Moment& prompts, Reporter report) {
  using enum Latents::Scratch;
  const int64_t runs = std::ssize(prompts.positives) + (prompts.negative ? 1 : 0);
  int64_t done = 0;
  const auto run = [&](Denoiser& denoiser, const Encoded* negative, const Encoded* positive, size_t target) {
    denoiser.read(negative, positive);
    denoiser.bind(port::kPrediction, latents_[target]);
    return denoiser.run(step, latents_[kLatent], part_of(report, done++, runs));
  };

  double total_weight = 0;
  for (const auto& [positive, weight] : prompts.positives) {
    const double earlier = done == 0 ? 0 : 1;
    co_await run(denoisers_.front(), nullptr, positive, kPartial);
    co_await latents_.sum(kPositive, {{weight, kPartial}, {earlier, kPositive}});
    total_weight += weight;
  }
  if (prompts.negative == nullptr) {
    co_await latents_.sum(kPrediction, {{1, kPositive}});
    co_return;
  }
  const double guidance = in_.settings.guidance;
  co_await run(denoisers_.back(), prompts.negative, nullptr, kPartial);
  co_await latents_.sum(kPositive, {{1, kPositive}, {1 - total_weight, kPartial}});
  co_await latents_.sum(kPrediction, {{guidance, kPositive}, {1 - guidance, kPartial}});
}

}  // namespace sfumato::pipeline
