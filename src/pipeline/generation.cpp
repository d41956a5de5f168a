#include "pipeline/generation.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "models/features.h"
#include "pipeline/graphs.h"
#include "pipeline/latents.h"
#include "pipeline/sampler.h"
#include "pipeline/tiles.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::Probe;

/// The top left corner of the decoder's output, whose rows are `full_width` pixels, as bytes.
std::vector<uint8_t> crop_to_bytes(std::span<const float> decoded, int64_t full_width, int64_t width, int64_t height) {
  std::vector<uint8_t> rgb;
  rgb.reserve(height * width * kColours);
  for (int64_t y = 0; y < height; ++y) {
    for (const float value : decoded.subspan(y * full_width * kColours, width * kColours)) {
      rgb.push_back(static_cast<uint8_t>(std::lrint(std::clamp(value / 2 + 0.5F, 0.0F, 1.0F) * 255)));
    }
  }
  return rgb;
}

Estimate estimate_of(const Latents& latents, const Shape& shape, const Step& step) {
  return {shape, *latents[kLatent].views().front().buffer, *latents[kPrediction].views().front().buffer,
          static_cast<float>(step.estimate.weights[kLatent]), static_cast<float>(step.estimate.weights[kPrediction])};
}

/// The first words of UTF-8 text.
std::string opening_of(const std::string& text) {
  size_t end = 60;
  if (text.size() <= end) return text;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

}  // namespace

Generation::Generation(Model& model, Request request, Observe observe, Watch watch)
    : model_(model),
      request_(std::move(request)),
      observe_(std::move(observe)),
      watch_(std::move(watch)),
      task_(run()) {
  settle();
  progress_.images = request_.count;
  warn_if_cut("--prompt", request_.prompt);
  if (settings_.guided()) warn_if_cut("--negative-prompt", request_.negative_prompt.value_or(""));
}

Task Generation::run() {
  co_await prepare();
  if (spec().needs_probe()) {
    const Shape guessed = latent_shape(1);
    co_await probe();
    settle();
    if (latent_shape(1) != guessed) co_await prepare();
  }
  messages_.insert(messages_.end(), plan_.messages.begin(), plan_.messages.end());

  co_await encode_prompts();
  for (int64_t first = 0; first < request_.count; first += settings_.batch_size) {
    std::vector<float> latents;
    co_await sample(first, std::min(settings_.batch_size, request_.count - first), latents);
    co_await decode(std::move(latents));
  }
}

Task Generation::prepare() {
  enter(Phase::Compile);
  const target::Target& target = model_.host.device.target();
  co_await make_plan(
      {model_.checkpoint, target, model_.options.compiler, settings_, request_.count, Allowance::of(model_)}, plan_);

  double kernels = 0;
  for (const Stage* stage : plan_.stages()) kernels += stage->compilation.kernels.size();
  for (Stage* stage : plan_.stages()) {
    stage->binaries = model_.host.toolchain.build(stage->compilation.kernels);
    progress_.fraction += stage->binaries.size() / kernels;
    co_await kPause;
  }
  if (!plan_.residence.in_turn) co_await load({kTextEncoders, kDenoiser, kDecoder});
}

Task Generation::load(std::vector<Component> components) {
  // A busy device frees nothing.
  while (!model_.host.device.idle()) co_await kPause;
  for (size_t component = 0; component < kComponentCount; ++component) {
    std::unique_ptr<weights::Store>& store = model_.weights[component];
    const Residence::Weights& planned = plan_.residence.weights[component];
    const bool is_evicted = plan_.residence.in_turn && std::ranges::count(components, component) == 0;
    // An earlier generation may have kept weights that this one has no room for.
    if (store && (is_evicted || store->bytes() + store->missing_bytes(planned.kept) > planned.kept_bytes))
      store.reset();
  }

  std::array<double, kComponentCount> missing{};
  double total = 0;
  for (const Component component : components) {
    std::unique_ptr<weights::Store>& store = model_.weights[component];
    if (!store)
      store = std::make_unique<weights::Store>(model_.host.device, *model_.checkpoint.tensors, model_.host.workers);
    total += missing[component] = plan_.residence.weights[component].kept_bytes - store->bytes();
  }
  if (total == 0) co_return;

  // While a store is loading it belongs to this task, so that a failure or a cancellation leaves no half of one.
  std::array<std::unique_ptr<weights::Store>, kComponentCount> loading;
  for (const Component component : components) {
    if (missing[component] == 0) continue;
    std::swap(loading[component], model_.weights[component]);
    loading[component]->request(plan_.residence.weights[component].kept);
  }
  enter(Phase::Load);
  double done = 0;
  for (const Component component : components) {
    if (!loading[component]) continue;
    while (!loading[component]->advance()) {
      progress_.fraction = (done + loading[component]->progress() * missing[component]) / total;
      co_await kPause;
    }
    done += missing[component];
    std::swap(loading[component], model_.weights[component]);
  }
  co_await kPause;
}

Task Generation::probe() {
  co_await load({kDenoiser});
  enter(Phase::Probe);
  Runner runner(model_, *plan_.probe, observe_);
  runner.fill(port::kLatent, Probe::kValue);
  runner.fill(port::kContext, Probe::kValue);
  runner.fill(port::kInputScale, 1);
  runner.fill(port::kTime, models::time_features(spec().unet, Probe::kTimestep));
  co_await runner.run(reporter(0, 1));

  std::vector<float> output;
  co_await download(model_, runner.memory(port::kPrediction), "the model's UNet", output);
  checkpoint::settle_by_probe(model_.checkpoint.spec, output);
}

Task Generation::encode_prompts() {
  co_await load({kTextEncoders});
  enter(Phase::Text);
  Runner runner(model_, plan_.text, observe_);
  co_await encode(runner, request_.prompt, positive_);
  if (!settings_.guided()) co_return;

  progress_.fraction = 0.5;
  if (request_.negative_prompt || !spec().zero_negative.value) {
    co_await encode(runner, request_.negative_prompt.value_or(""), negative_);
  } else {
    negative_ = {std::vector<float>(positive_.context.size()), std::vector<float>(positive_.pooled.size())};
  }
}

Task Generation::encode(Runner& runner, const std::string& prompt, Conditioning& result) {
  for (size_t index = 0; index < spec().text_encoders.size(); ++index) {
    const checkpoint::TextEncoderSpec& encoder = spec().text_encoders[index];
    const text::EncodedPrompt encoded = model_.tokenizer.encode(prompt, encoder.pad_token.value, encoder.tokens);
    runner.fill_ids(port::tokens(index), encoded.ids);
    runner.fill(port::kept_tokens(index), 1);
    runner.fill(port::replacements(index), 0.0F);
    if (encoder.pooled_width > 0) runner.fill_ids(port::kEndPosition, std::array<int32_t, 1>{encoded.end_position});
  }
  co_await runner.run();

  const std::string source = "the model's text encoder";
  co_await download(model_, runner.memory(port::kContext), source, result.context);
  if (spec().unet.pooled_width > 0) co_await download(model_, runner.memory(port::kPooled), source, result.pooled);
}

Task Generation::sample(int64_t first, int64_t images, std::vector<float>& result) {
  co_await load({kDenoiser});
  const SamplingPlan plan = plan_sampling(settings_.sampling);
  progress_.step = 0;
  progress_.steps = static_cast<int64_t>(plan.steps.size());
  enter(Phase::Sample);

  const Plan::Batch& batch = plan_.batches.at(images);
  Runner mix(model_, batch.mix, observe_);
  Latents latents(model_.host.device, mix, latent_shape(images), request_.rng, request_.seed + first,
                  plan.initial_scale);
  Runner denoiser(model_, batch.denoiser, observe_);
  fill_conditioning(denoiser, images);

  for (const Step& step : plan.steps) {
    denoiser.bind(port::kLatent, latents[kLatent]);
    denoiser.bind(port::kPrediction, latents[kPrediction]);
    denoiser.fill(port::kInputScale, static_cast<float>(step.input_scale));
    denoiser.fill(port::kTime, models::time_features(spec().unet, static_cast<float>(step.timestep)));
    co_await denoiser.run(reporter(progress_.step, progress_.steps));
    if (watch_.estimate) watch_.estimate(estimate_of(latents, latent_shape(images), step));
    co_await latents.update(step);
    model_.host.device.submit();
    co_await keep_pace(model_.host.device);

    // Looking after steps 1, 2, 4, 8... finds a NaN in at most twice the time, and seldom stalls the device.
    const int64_t done = progress_.step + 1;
    if ((watch_.finds_nan_early && std::has_single_bit(static_cast<uint64_t>(done))) || done == progress_.steps) {
      co_await download(model_, latents[kLatent], fmt::format("by step {}, the model's UNet", done), result);
    }
    progress_.step = done;
    progress_.fraction = static_cast<double>(done) / progress_.steps;
    co_await kPause;
  }
}

Task Generation::decode(std::vector<float> latents) {
  co_await load({kDecoder});
  for (float& value : latents) value /= static_cast<float>(spec().vae.latent_scale.value);
  enter(Phase::Decode);

  const Shape shape = latent_shape(1);
  Runner decoder(model_, plan_.decoder, observe_);
  for (size_t at = 0; at < latents.size(); at += shape.elements()) {
    std::vector<float> decoded;
    co_await decode_one(decoder, std::span(latents).subspan(at, shape.elements()), decoded);

    images_.push_back({progress_.image, request_.seed + progress_.image, settings_.width, settings_.height,
                       crop_to_bytes(decoded, shape.width * spec().vae.factor(), settings_.width, settings_.height)});
    ++progress_.image;
    progress_.fraction = 1;
    co_await kPause;
  }
}

Task Generation::decode_one(Runner& decoder, std::span<const float> latent, std::vector<float>& picture) {
  const Tiles tiles(latent_shape(1), plan_.tile, spec().vae.factor());
  for (int64_t index = 0; index < tiles.count(); ++index) {
    decoder.fill(port::kLatent, tiles.cut(latent, index));
    co_await decoder.run(reporter(index, tiles.count()));
    std::vector<float> decoded;
    co_await download(model_, decoder.memory(port::kImage), "the VAE (which --vae can replace)", decoded);
    tiles.blend(std::move(decoded), index, picture);
  }
}

void Generation::settle() {
  std::vector<Message> messages;
  settings_ = resolve(request_, spec(), messages);
  // Until the probe has run, some of them would be guesses.
  if (!spec().needs_probe()) messages_.insert(messages_.end(), messages.begin(), messages.end());
}

void Generation::warn_if_cut(std::string_view flag, const std::string& prompt) {
  text::EncodedPrompt worst;
  for (const checkpoint::TextEncoderSpec& encoder : spec().text_encoders) {
    text::EncodedPrompt encoded = model_.tokenizer.encode(prompt, encoder.pad_token.value, encoder.tokens);
    if (encoded.cut_tokens > worst.cut_tokens) worst = std::move(encoded);
  }
  if (worst.cut_tokens == 0) return;
  messages_.push_back(
      {Message::Kind::Warning, fmt::format("{} is too long: the model reads {} tokens, so {} more were cut: \"{}\"",
                                           flag, worst.ids.size() - 2, worst.cut_tokens, opening_of(worst.cut_text))});
}

void Generation::fill_conditioning(Runner& denoiser, int64_t images) const {
  const auto batch_of = [&](std::vector<float> Conditioning::* part) {
    std::vector<float> batch;
    for (int64_t prompt = settings_.guided() ? 0 : images; prompt < 2 * images; ++prompt) {
      const std::vector<float>& values = (prompt < images ? negative_ : positive_).*part;
      batch.insert(batch.end(), values.begin(), values.end());
    }
    return batch;
  };
  denoiser.fill(port::kContext, batch_of(&Conditioning::context));
  if (settings_.guided()) denoiser.fill(port::kGuidance, static_cast<float>(settings_.guidance));
  if (spec().unet.pooled_width > 0) {
    const Shape latent = latent_shape(1);
    const int64_t factor = spec().vae.factor();
    denoiser.fill(port::kPooled, batch_of(&Conditioning::pooled));
    denoiser.fill(port::kSize, models::size_features(spec().unet, latent.height * factor, latent.width * factor));
  }
}

void Generation::enter(Phase phase) {
  progress_.phase = phase;
  progress_.fraction = 0;
}

std::function<void(double)> Generation::reporter(int64_t index, int64_t parts) {
  return [this, index, parts](double fraction) { progress_.fraction = (index + fraction) / parts; };
}

}  // namespace sfumato::pipeline
