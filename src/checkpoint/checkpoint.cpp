#include "checkpoint/checkpoint.h"

#include <utility>

#include "base/error.h"
#include "checkpoint/architecture.h"
#include "checkpoint/facts.h"
#include "checkpoint/presence.h"
#include "checkpoint/reading.h"
#include "checkpoint/safety_checker.h"
#include "checkpoint/tiny_vae.h"

namespace sfumato::checkpoint {
namespace {

/// The refiner's encoder is SDXL's second, but a single file has it in the first place.
void place_refiners_text_encoder(Sources& sources, const Overrides& overrides) {
  auto& [first, second] = sources.text_encoders;
  if (!second.found() && overrides.text_encoder_2.empty()) second = first;
  first = {};
}

/// Each part is whole in itself; this checks that the UNet takes what the text encoders give.
void join_parts(ModelSpec& spec, Reading& reading) {
  UNetSpec& unet = spec.unet;
  int64_t context_width = 0;
  for (const TextEncoderSpec& encoder : spec.text_encoders) {
    context_width += encoder.width;
    unet.pooled_width += encoder.pooled_width;
  }
  unet.size_features -= unet.pooled_width;

  const std::string& path = reading.sources.unet_path;
  if (context_width != unet.context_width) {
    reading.verdict.refuse(
        "{}: its UNet takes a context of width {}, but its text encoders give {}. They come from "
        "different models: use parts that belong together.",
        path, unet.context_width, context_width);
  }
  // Sinusoidal features are sines and cosines in equal numbers.
  if (unet.time_features % 2 != 0 || unet.size_features % (2 * unet.size_numbers()) != 0 ||
      (unet.pooled_width > 0) != (unet.size_features > 0)) {
    reading.verdict.unsupported(path, "a model whose UNet embeds other conditions than time, prompt and size");
  }
  if (unet.in_channels != unet.out_channels && !unet.inpaints()) {
    reading.verdict.unsupported(
        path, fmt::format("a model whose UNet takes {} channels and returns {}", unet.in_channels, unet.out_channels));
  }
}

void note_missing_encoder(Reading& reading) {
  reading.encoder_verdict.refuse(
      "{} has no VAE encoder, which drawing over a picture needs. Give --vae a VAE that has one.",
      reading.vae.archive->name);
}

/// Its faults are kept apart, and count only when a picture is to be encoded.
void add_vae_encoder(VaeSpec& spec, Reading& reading) {
  TensorViews tensors;
  Verdict& verdict = reading.encoder_verdict;
  PartReader reader("vae", reading.vae, tensors, verdict);
  if (!reader.has("encoder")) return note_missing_encoder(reading);
  VaeSpec whole = spec;
  whole.down = read_vae_encoder(reader, spec);
  check_vae_encoder(whole, reading.vae, verdict);
  if (!verdict.problem().empty()) return;
  spec = std::move(whole);
  reading.tensors->add_all(std::move(tensors));
}

VaeSpec read_either_vae(const ModelSpec& model, Family family, Reading& reading) {
  PartReader reader("vae", reading.vae, *reading.tensors, reading.verdict);
  const bool is_tiny = find_tiny_vae(reading.vae.archive->tensors).has_value();
  const int64_t channels = is_tiny ? reader.width({{"decoder.layers.0.weight", 1}}) : latent_channels(reader);
  if (channels != 0 && channels != model.unet.out_channels) {
    reading.verdict.refuse(
        "{} has a VAE for latents of {} channels, but the UNet's have {}. Give --vae one that was made for {}.",
        reading.vae.archive->name, channels, model.unet.out_channels, model.family);
  }
  if (is_tiny) {
    VaeSpec spec = read_tiny_vae(reader, reading.vae.config, reading.verdict);
    if (!spec.has_encoder()) note_missing_encoder(reading);
    return spec;
  }
  VaeSpec spec = read_vae(reader);
  decide_vae(spec, family, reading.sources, reading.vae, reading.verdict);
  add_vae_encoder(spec, reading);
  return spec;
}

ModelSpec read_spec(Reading& reading, const Overrides& overrides) {
  const Family family = *reading.identity.family;
  const Sources& sources = reading.sources;
  Verdict& verdict = reading.verdict;
  ModelSpec spec{.family = reading.identity.label};

  check_settings(sources, verdict);
  check_parts_present(reading, overrides);

  PartReader unet("unet", sources.unet, *reading.tensors, verdict);
  spec.unet = read_unet(unet);
  spec.unet.takes_aesthetic_score = family == Family::Refiner;
  decide_unet(spec.unet, family, sources, verdict);

  for (int index = 0; index < std::ssize(sources.text_encoders); ++index) {
    if (!has_text_encoder(family, index) || !sources.text_encoders[index].found()) continue;
    PartReader encoder(kTextEncoderNames[index], sources.text_encoders[index], *reading.tensors, verdict);
    spec.text_encoders.push_back(read_text_encoder(encoder, /*is_pooled=*/index == 1));
    decide_text_encoder(spec.text_encoders.back(), family, sources, index, verdict);
  }

  if (reading.vae.found()) spec.vae = read_either_vae(spec, family, reading);
  if (sources.safety_checker.found()) spec.safety_checker = read_safety_checker(sources, *reading.tensors, verdict);
  spec.lacks_safety_checker = overrides.safety_checker && !spec.safety_checker && sources.index.has(kSafetyCheckerName);

  join_parts(spec, reading);
  decide_sampling(spec, family, sources, overrides, verdict);
  return spec;
}

}  // namespace

Reading read_model(const Files& files, const std::string& path, const Overrides& overrides) {
  if (path.empty() && !overrides.unet.empty()) {
    Overrides others = overrides;
    const std::string unet = std::exchange(others.unet, {});
    return read_model(files, unet, others);
  }
  Reading reading{.sources = find_sources(files, path, overrides)};
  reading.vae = overrides.vae.empty() ? reading.sources.vae : find_vae_source(files, overrides.vae);
  reading.identity = identify(reading.sources, reading.verdict);
  if (reading.identity.family == Family::Refiner) place_refiners_text_encoder(reading.sources, overrides);
  if (reading.identity.family) reading.spec = read_spec(reading, overrides);
  return reading;
}

void Checkpoint::require_encoder() const {
  if (!spec.vae.has_encoder()) fail_with_message(Fault::Input, encoder_problem);
}

Checkpoint open(const Files& files, const std::string& path, const Overrides& overrides) {
  Reading reading = read_model(files, path, overrides);
  if (!reading.verdict.problem().empty()) fail_with_message(Fault::Input, reading.verdict.problem());
  return {std::move(*reading.spec), std::move(reading.tensors), reading.encoder_verdict.problem()};
}

}  // namespace sfumato::checkpoint
