#include "pipeline/denoising.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "pipeline/autoencoder.h"
#include "pipeline/graphs.h"
#include "pipeline/guide.h"
#include "pipeline/palette.h"

namespace sfumato::pipeline {
namespace {

/// What a pass holds on the device.
class Loop {
 public:
  Loop(Workshop& workshop, const PassInputs& inputs, const Watch& watch, Batch& batch, std::vector<Image>& previews)
      : workshop_(workshop),
        in_(inputs),
        watch_(watch),
        batch_(batch),
        previews_(previews),
        shape_(inputs.pass.latent(batch.images)),
        stages_(inputs.stages.batches.at(batch.images)),
        mix_(workshop.runner(stages_.mix)),
        latents_(workshop.model.host.device, mix_, shape_, inputs.pass.needs_scratch()),
        guide_(workshop, inputs, batch, latents_) {
    latents_.fill(kLatent, batch.latents);
    if (inputs.stages.previewer) previewer_.emplace(workshop, *inputs.stages.previewer);
    if (!stages_.keep) return;
    keep_.emplace(workshop.model, *stages_.keep, workshop.observe);
    keep_->fill(port::kMask, inputs.groundwork.mask);
    keep_->fill(port::kPicture, batch.init_latents);
    keep_->fill(port::kNoise, batch.start_noise);
  }

  Task take(const Step& step) {
    Progress& progress = workshop_.progress;
    runtime::Device& device = workshop_.model.host.device;
    const int64_t done = progress.step + 1;
    const std::string source =
        fmt::format("by step {}, the {}'s UNet", done, in_.pass.by_refiner ? "refiner" : "model");

    co_await guide_.predict(step, part_of(workshop_.reporter(), progress.step, progress.steps));
    if (watch_.estimate) watch_.estimate(estimate_of(step));
    const int64_t interval = in_.request.preview_interval;
    if (interval > 0 && done % interval == 0) co_await preview(step, done, source);
    if (step.draws_noise) latents_.fill(kNoise, batch_.draw_noise(shape_));
    for (const Update& update : step.updates) co_await latents_.update(update);
    if (keep_) co_await keep_unmasked(step.after);
    device.submit();
    co_await keep_pace(device);

    // Looking after steps 1, 2, 4, 8... finds a NaN in at most twice the time, and seldom stalls the device.
    if ((watch_.finds_nan_early && std::has_single_bit(static_cast<uint64_t>(done))) || done == progress.steps) {
      co_await download(workshop_.model, latents_[kLatent], source, batch_.latents);
    }
    progress.step = done;
    progress.fraction = static_cast<double>(done) / progress.steps;
    co_await kPause;
  }

 private:
  Estimate estimate_of(const Step& step) const {
    return {shape_, *latents_[kLatent].views().front().buffer, *latents_[kPrediction].views().front().buffer,
            static_cast<float>(step.estimate.weights[kLatent]), static_cast<float>(step.estimate.weights[kPrediction])};
  }

  Task preview(const Step& step, int64_t done, std::string source) {
    std::vector<float> estimate;
    co_await latents_.download(workshop_.model, step.estimate, std::move(source), estimate);
    for (int64_t image = 0; image < batch_.images; ++image) {
      raster::Image picture;
      if (previewer_) {
        co_await previewer_->decode(estimate, image, in_.pass.size, picture);
      } else {
        picture = paint(*workshop_.model.palette, estimate, shape_, image);
      }
      previews_.emplace_back(batch_.image(image, std::move(picture))).step = done;
    }
  }

  Task keep_unmasked(const Blend& blend) {
    keep_->fill(port::kWeights, std::array{static_cast<float>(blend.signal), static_cast<float>(blend.noise)});
    keep_->bind(port::kLatent, latents_[kLatent]);
    return latents_.compute(kLatent, *keep_, port::kMix);
  }

  Workshop& workshop_;
  const PassInputs& in_;
  const Watch& watch_;
  Batch& batch_;
  std::vector<Image>& previews_;
  Shape shape_;
  const StepStages& stages_;
  Runner mix_;
  Latents latents_;
  Guide guide_;
  std::optional<Runner> keep_;
  std::optional<Autoencoder> previewer_;
};

}  // namespace

Task denoise(Workshop& workshop, PassInputs inputs, const Watch& watch, Batch& batch, std::vector<Image>& previews) {
  co_await workshop.enter(Phase::Sample, inputs.pass.components());

  const SamplingPlan plan = plan_sampling(inputs.pass.sampling);
  workshop.progress.step = 0;
  workshop.progress.steps = std::ssize(plan.steps);
  batch.start(inputs.pass, plan, inputs.groundwork);
  Loop loop(workshop, inputs, watch, batch, previews);
  for (const Step& step : plan.steps) co_await loop.take(step);
}

}  // namespace sfumato::pipeline
