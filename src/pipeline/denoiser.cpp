#include "pipeline/denoiser.h"

#include <utility>

#include "models/features.h"
#include "pipeline/graphs.h"

namespace sfumato::pipeline {
namespace {

void append_copies(std::vector<float>& to, const std::vector<float>& values, int64_t copies) {
  for (int64_t copy = 0; copy < copies; ++copy) to.insert(to.end(), values.begin(), values.end());
}

}  // namespace

Denoiser::Denoiser(const Workshop& workshop, const PassInputs& inputs, const DenoiserStages& stages, const Batch& batch)
    : in_(inputs), stages_(stages), latent_(inputs.pass.latent(batch.images)), unet_(workshop.runner(stages.unet)) {
  const checkpoint::UNetSpec& spec = in_.pass.spec().unet;
  if (stages.form.guided) unet_.fill(port::kGuidance, static_cast<float>(in_.settings.guidance));
  if (spec.guidance_features > 0) {
    unet_.fill(port::kGuidanceFeatures, models::guidance_features(spec, in_.settings.guidance));
  }
  if (spec.inpaints()) unet_.fill(port::kMaskAndPicture, batch.mask_and_picture);

  for (const Stage& stage : stages.controls) {
    const size_t index = controls_.size();
    Runner& control = controls_.emplace_back(workshop.model, stage, workshop.observe);
    control.fill(port::kHint, in_.canvas.hint(index, in_.pass.size));
    for (const std::string& name : stage.borrowed) {
      control.bind(name, unet_.memory(name));
      // Until its range begins they are multiplied by zero, which must give zero.
      if (port::is_residual(name)) unet_.fill(name, 0);
    }
  }
}

void Denoiser::read(const Encoded* negative, const Encoded* positive) {
  if (negative == negative_ && positive == positive_) return;
  negative_ = negative;
  positive_ = positive;

  const checkpoint::ModelSpec& spec = in_.pass.spec();
  const int64_t factor = spec.vae.factor();
  std::vector<float> context;
  std::vector<float> pooled;
  std::vector<float> size;
  for (const auto& [prompt, score] :
       {std::pair(negative, models::kNegativeAestheticScore), std::pair(positive, models::kAestheticScore)}) {
    if (prompt == nullptr) continue;
    const int64_t repeats = stages_.form.tokens * spec.unet.context_width / std::ssize(prompt->context);
    append_copies(context, prompt->context, latent_.batch * repeats);
    append_copies(pooled, prompt->pooled, latent_.batch);
    append_copies(size, models::size_features(spec.unet, latent_.height * factor, latent_.width * factor, score),
                  latent_.batch);
  }
  unet_.fill(port::kContext, context);
  if (spec.unet.pooled_width > 0) {
    unet_.fill(port::kPooled, pooled);
    unet_.fill(port::kSize, size);
  }
  unet_.refresh();
  for (Runner& control : controls_) control.refresh();
}

std::vector<Runner*> Denoiser::steer(const Step& step) {
  std::vector<Runner*> active;
  std::vector<float> strengths(controls_.size());
  for (size_t index = 0; index < controls_.size(); ++index) {
    const Control& control = in_.request.controls[index];
    if (!in_.pass.is_steered_by(control, step.index)) continue;
    strengths[index] = static_cast<float>(control.strength);
    active.push_back(&controls_[index]);
  }
  if (strengths != strengths_) unet_.fill(port::kStrengths, strengths_ = strengths);
  return active;
}

Task Denoiser::run(const Step& step, const runtime::TensorMemory& latent, Reporter report) {
  unet_.fill(port::kInputScale, static_cast<float>(step.input_scale));
  unet_.fill(port::kTime, models::time_features(in_.pass.spec().unet, static_cast<float>(step.timestep)));
  std::vector<Runner*> runners = steer(step);
  runners.push_back(&unet_);
  for (size_t index = 0; index < runners.size(); ++index) {
    runners[index]->bind(port::kLatent, latent);
    co_await runners[index]->run(part_of(report, index, std::ssize(runners)));
  }
}

}  // namespace sfumato::pipeline
