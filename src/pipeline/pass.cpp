#include "pipeline/pass.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace sfumato::pipeline {
namespace {

using Start = Pass::Start;

/// In chunks. Beyond this, a context that is repeated costs more than a second run of the denoiser saves.
constexpr int64_t kLongestRepeatedContext = 12;

Pass first_pass(const Request& request, const Settings& settings, const checkpoint::Checkpoint& model) {
  const Sampling& sampling = settings.sampling;
  // At full strength, inpainting leaves no trace of what was there.
  const bool forgets_picture = (request.mask || model.spec.unet.inpaints()) && sampling.skipped_before == 0;
  return {.model = &model,
          .start = request.init_image && !forgets_picture ? Start::InitImage : Start::Noise,
          .size = {settings.width, settings.height},
          .sampling = sampling,
          .origin = sampling.skipped_before,
          .counted_steps = sampling.steps_run(),
          .timeline = {sampling.steps}};
}

Pass pass_after(const Pass& before, Start start, Size size, const Sampling& sampling) {
  return {.model = before.model,
          .start = start,
          .size = size,
          .sampling = sampling,
          .origin = sampling.skipped_before,
          .counted_steps = sampling.steps_run(),
          .timeline = {sampling.steps_run(), before.timeline.earlier_steps + before.timeline.steps}};
}

void add_refiner(const Settings& settings, const checkpoint::Checkpoint& refiner, std::vector<Pass>& passes) {
  Pass& last = passes.back();
  Pass pass = last;
  if (settings.refiner->strength) {
    pass = pass_after(last, Start::Finished, last.size, at_strength(settings.sampling, *settings.refiner->strength));
  } else {
    std::tie(last.sampling, pass.sampling) = hand_over(pass.sampling, *settings.refiner->switch_at);
    if (pass.sampling.takes_over) pass.start = Start::HandedOver;
  }
  pass.model = &refiner;
  pass.by_refiner = true;
  pass.sampling.prediction = refiner.spec.prediction.value;
  passes.push_back(pass);
  std::erase_if(passes, [](const Pass& each) { return each.sampling.steps_run() == 0; });
}

bool steers_any_step(const Control& control, const Pass& pass) {
  for (int64_t step = 0; step < pass.sampling.steps_run(); ++step) {
    if (pass.controls > 0 && pass.is_steered_by(control, pass.sampling.skipped_before + step)) return true;
  }
  return false;
}

}  // namespace

Shape latent_shape(const checkpoint::ModelSpec& spec, Size size, int64_t images) {
  const checkpoint::VaeSpec& vae = spec.vae;
  return {images, ceil_div(size.height, vae.factor()), ceil_div(size.width, vae.factor()), vae.latent_channels};
}

std::vector<Component> Pass::components() const {
  std::vector<Component> all{denoiser()};
  for (int64_t index = 0; index < controls; ++index) all.push_back(control_component(index));
  if (previews) all.push_back(kPreviewer);
  return all;
}

bool Pass::is_steered_by(const Control& control, int64_t index) const {
  const auto step = static_cast<double>(index - origin);
  return control.strength > 0 && step / counted_steps >= control.start && (step + 1) / counted_steps <= control.end;
}

void Pass::suit_prompts(int64_t positives, int64_t positive_tokens, int64_t negative_tokens) {
  // Attention to several copies of a context is attention to one. So two of different lengths can share a batch, and
  // its kernels, if each is repeated to a common length.
  const int64_t common = std::lcm(positive_tokens, negative_tokens);
  const int64_t longest = kLongestRepeatedContext * spec().text_encoders.front().tokens;
  sums = positives > 1 || (guided && common > std::max({longest, positive_tokens, negative_tokens}));
  if (guided && !sums) {
    forms = {{.tokens = common, .guided = true, .tells_positive = rescales, .controls = controls}};
    return;
  }
  forms = {{.tokens = positive_tokens, .controls = controls}};
  if (guided && negative_tokens != positive_tokens) forms.push_back({.tokens = negative_tokens, .controls = controls});
}

std::vector<Pass> passes_of(const Request& request, const Settings& settings, const checkpoint::Checkpoint& model,
                            const Networks& networks) {
  std::vector<Pass> passes{first_pass(request, settings, model)};
  if (request.hires) {
    const Start start = request.hires->upscaler == Hires::Upscaler::Latent ? Start::Latent : Start::Pixels;
    const auto& [width, height, sampling] = *settings.hires;
    passes.push_back(pass_after(passes.back(), start, {width, height}, sampling));
  }
  if (networks.refiner) add_refiner(settings, *networks.refiner, passes);

  for (Pass& pass : passes) {
    const checkpoint::UNetSpec& unet = pass.spec().unet;
    pass.keeps_unmasked = request.mask && !unet.inpaints();
    pass.guided = settings.guidance > 1 && unet.guidance_features == 0;
    pass.rescales = pass.guided && settings.guidance_rescale > 0;
    pass.controls = pass.by_refiner ? 0 : std::ssize(networks.controls);
    pass.previews = networks.previewer.has_value();
    const int64_t tokens = pass.spec().text_encoders.front().tokens;
    pass.suit_prompts(1, tokens, tokens);
  }
  passes.front().encodes_init_image =
      passes.front().start == Start::InitImage || std::ranges::any_of(passes, &Pass::keeps_unmasked);
  return passes;
}

bool is_idle(const Control& control, const std::vector<Pass>& passes) {
  return std::ranges::none_of(passes, [&](const Pass& pass) { return steers_any_step(control, pass); });
}

void warn_of_idle_networks(const Request& request, const std::vector<Pass>& passes, std::vector<Message>& messages) {
  for (const Control& control : request.controls) {
    if (!is_idle(control, passes)) continue;
    messages.push_back({Message::Kind::Warning,
                        fmt::format("--controlnet {} acts on no step, at strength {} from {} to {}. Widen that range, "
                                    "or raise --control-strength or --steps.",
                                    control.path, control.strength, control.start, control.end)});
  }
  if (request.refiner && !passes.back().by_refiner) {
    messages.push_back({Message::Kind::Warning,
                        "--refiner has no effect, since no step is left when it would take over. Lower "
                        "--refiner-switch-at, or raise --steps."});
  }
}

}  // namespace sfumato::pipeline
