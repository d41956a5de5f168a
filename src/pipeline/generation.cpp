#include "pipeline/generation.h"

#include <algorithm>

#include "models/features.h"
#include "pipeline/autoencoder.h"
#include "pipeline/denoising.h"
#include "pipeline/graphs.h"
#include "pipeline/hires.h"
#include "pipeline/idle_syntax.h"
#include "pipeline/palette.h"
#include "pipeline/safety.h"

namespace sfumato::pipeline {

Generation::Generation(Model& model, Request request, Observe observe, Watch watch)
    : model_(model),
      request_(std::move(request)),
      watch_(std::move(watch)),
      workshop_(model, std::move(observe), plan_.residence),
      task_(run()) {
  check_limits(request_);
  loras_ = open_loras(request_, model_, messages_);
  networks_ = open_networks(model_, request_, messages_);
  if (std::optional<Message> warning = missing_checker_warning(spec())) messages_.push_back(*std::move(warning));
  settle();
  workshop_.progress.images = request_.count;
}

void Generation::settle() {
  std::vector<Message> messages;
  settings_ = resolve(request_, distilled_by(loras_.reports, spec()), messages);
  settings_.loras = loras_.reports;
  passes_ = passes_of(request_, settings_, model_.checkpoint, networks_);
  warn_of_idle_networks(request_, passes_, messages);
  if (!passes_.back().by_refiner) settings_.refiner.reset();
  settings_.idle_controls =
      std::ranges::count_if(request_.controls, [&](const Control& each) { return is_idle(each, passes_); });
  if (std::ranges::any_of(passes_, &Pass::uses_encoder)) model_.checkpoint.require_encoder();
  canvas_.emplace(request_, settings_, spec().vae.factor());
  read_prompts(messages);
  warn_of_idle_syntax(loras_.prompt, request_, passes_, model_.host.unicode, messages);
  groundworks_.resize(passes_.size());
  workshop_.progress.passes = std::ssize(passes_);
  // Until the probe has run, some of them would be guesses.
  if (!spec().needs_probe()) messages_.insert(messages_.end(), messages.begin(), messages.end());
}

void Generation::read_prompts(std::vector<Message>& messages) {
  Embeddings embeddings(model_.host.files, request_);
  for (const formats::Archive* lora : loras_.archives()) embeddings.add_bundled(*lora);
  conditionings_.clear();
  for (Pass& pass : passes_) {
    Prompts prompts(pass.spec(), model_.tokenizer, embeddings,
                    {loras_.prompt, request_.negative_prompt, request_.literal_prompt, pass.guided, pass.timeline},
                    messages);
    pass.suit_prompts(std::ssize(prompts.positives), prompts.positive_tokens(), prompts.negative_tokens());
    for (const std::string& name : prompts.used_embeddings) {
      if (std::ranges::count(settings_.embeddings, name) == 0) settings_.embeddings.push_back(name);
    }
    conditionings_.emplace_back(std::move(prompts));
  }
}

Task Generation::run() {
  if (request_.preview_interval > 0 && !networks_.previewer && !model_.palette) {
    workshop_.begin(Phase::Probe);
    co_await fit_palette(model_);
  }
  // What the probe finds is kept for later requests, so it must see the model alone.
  *model_.loras = spec().needs_probe() ? adapters::Mixture() : loras_.mixture;
  co_await prepare();
  if (spec().needs_probe()) {
    const Size guessed = passes_.front().size;
    co_await probe();
    *model_.loras = loras_.mixture;
    settle();
    if (passes_.front().size != guessed) co_await prepare();
  }
  messages_.insert(messages_.end(), plan_.messages.begin(), plan_.messages.end());

  co_await encode_prompts();
  for (size_t pass = 0; pass < passes_.size(); ++pass) co_await encode_images(pass);
  workshop_.retire(kEncoder);
  for (int64_t first = 0; first < request_.count; first += settings_.batch_size) {
    Batch batch(request_, spec().vae, first, std::min(settings_.batch_size, request_.count - first));
    co_await draw(batch);
    std::vector<Image> unchecked;
    co_await decode(batch, unchecked);
    if (plan_.safety_checker) co_await check(std::move(unchecked));
  }
}

Task Generation::prepare() {
  workshop_.begin(Phase::Compile);
  const compiler::Options options = loras_.with_branches(model_.options.compiler);
  co_await make_plan({model_.checkpoint, model_.host.device.target(), options, settings_, request_.count,
                      Allowance::of(model_), passes_, networks_},
                     plan_);

  double kernels = 0;
  for (const Stage* stage : plan_.stages()) kernels += stage->compilation.kernels.size();
  for (Stage* stage : plan_.stages()) {
    stage->binaries = model_.host.toolchain.build(stage->compilation.kernels);
    workshop_.progress.fraction += stage->binaries.size() / kernels;
    co_await kPause;
  }
  co_await workshop_.preload();
}

Task Generation::probe() {
  using checkpoint::Probe;
  co_await workshop_.enter(Phase::Probe, {kDenoiser});
  Runner runner = workshop_.runner(*plan_.probe);
  runner.fill(port::kLatent, Probe::kValue);
  runner.fill(port::kContext, Probe::kValue);
  runner.fill(port::kInputScale, 1);
  runner.fill(port::kTime, models::time_features(spec().unet, Probe::kTimestep));
  co_await runner.run(workshop_.reporter());

  std::vector<float> output;
  co_await download(model_, runner.memory(port::kPrediction), "the model's UNet", output);
  checkpoint::settle_by_probe(model_.checkpoint.spec, output);
}

Task Generation::encode_prompts() {
  for (const auto& [component, stage] : plan_.texts) {
    co_await workshop_.enter(Phase::Text, {component});
    Runner runner = workshop_.runner(stage);
    for (size_t pass = 0; pass < passes_.size(); ++pass) {
      if (passes_[pass].text_encoders() != component) continue;
      co_await conditionings_[pass].encode(runner, model_, part_of(workshop_.reporter(), pass, std::ssize(passes_)));
    }
    workshop_.retire(component);
  }
}

Task Generation::encode_images(size_t index) {
  const Pass& pass = passes_[index];
  Groundwork& groundwork = groundworks_[index];
  const bool inpaints = pass.spec().unet.inpaints();
  if (inpaints || pass.keeps_unmasked) groundwork.mask = canvas_->latent_mask(pass.size);
  if (!inpaints && !pass.encodes_init_image) co_return;

  co_await workshop_.enter(Phase::EncodeImage, {kEncoder});
  Autoencoder encoder(workshop_, *plan_.passes[index].encoder);
  const int64_t parts = inpaints && pass.encodes_init_image ? 2 : 1;
  if (pass.encodes_init_image) {
    co_await encoder.encode(canvas_->picture(pass.size), groundwork.picture, part_of(workshop_.reporter(), 0, parts));
  }
  if (inpaints) {
    co_await encoder.encode(canvas_->masked_picture(pass.size), groundwork.masked_picture,
                            part_of(workshop_.reporter(), parts - 1, parts));
  }
}

Task Generation::draw(Batch& batch) {
  const bool is_last_batch = batch.first + batch.images == request_.count;
  for (size_t index = 0; index < passes_.size(); ++index) {
    const Pass& pass = passes_[index];
    const PassStages& stages = plan_.passes[index];
    workshop_.progress.pass = index;
    if (pass.is_enlarged()) {
      co_await enlarge(workshop_, *request_.hires, networks_, passes_[index - 1], pass, stages, batch);
    }
    co_await denoise(workshop_,
                     {request_, settings_, *canvas_, pass, stages, conditionings_[index], groundworks_[index]}, watch_,
                     batch, previews_);
    const bool runs_again = index + 1 < passes_.size() && passes_[index + 1].denoiser() == pass.denoiser();
    if (!is_last_batch || runs_again) continue;
    for (const Component component : pass.components()) workshop_.retire(component);
  }
}

Task Generation::decode(const Batch& batch, std::vector<Image>& unchecked) {
  co_await workshop_.enter(Phase::Decode, {plan_.decoder.component});
  Autoencoder decoder(workshop_, plan_.decoder);
  for (int64_t at = 0; at < batch.images; ++at) {
    raster::Image picture;
    co_await decoder.decode(batch.latents, at, passes_.back().size, picture, workshop_.reporter());
    Image image = batch.image(at, canvas_->paste_back(std::move(picture)));
    if (plan_.safety_checker) {
      unchecked.push_back(std::move(image));
    } else {
      hand_over(std::move(image));
    }
    co_await kPause;
  }
}

Task Generation::check(std::vector<Image> unchecked) {
  co_await workshop_.enter(Phase::Check, {kSafetyChecker});
  Runner runner = workshop_.runner(*plan_.safety_checker);
  for (Image& image : unchecked) {
    co_await check_safety(model_, runner, image, messages_, workshop_.reporter());
    hand_over(std::move(image));
    co_await kPause;
  }
}

void Generation::hand_over(Image image) {
  images_.push_back(std::move(image));
  ++workshop_.progress.image;
  workshop_.progress.fraction = 1;
}

}  // namespace sfumato::pipeline
