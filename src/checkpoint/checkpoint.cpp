#include "checkpoint/checkpoint.h"

#include "base/error.h"
#include "checkpoint/architecture.h"
#include "checkpoint/facts.h"
#include "checkpoint/reading.h"

namespace sfumato::checkpoint {
namespace {

void check_parts_present(Reading& reading, const Overrides& overrides) {
  const Sources& sources = reading.sources;
  const int encoders = reading.identity.family == Family::Sdxl ? 2 : 1;
  for (int index = 0; index < encoders; ++index) {
    if (sources.text_encoders[index].found()) continue;
    reading.verdict.refuse("{} has no {}text encoder. {}", sources.path, index == 1 ? "second " : "",
                           sources.is_pipeline_folder
                               ? fmt::format("Download its {} folder.", kTextEncoderNames[index])
                               : "Use a full checkpoint, with the UNet, the text encoders and the VAE in one file.");
  }
  if (reading.vae.found()) return;
  if (!overrides.vae.empty()) {
    reading.verdict.refuse("--vae: {} is {}, not a Stable Diffusion VAE. Give a VAE's file or folder.", overrides.vae,
                           describe_fragment(*reading.vae.archive));
  } else if (sources.is_pipeline_folder && sources.vae.archive) {
    reading.verdict.refuse("{} is {}, which is not supported yet as a VAE. Give another with --vae.",
                           sources.vae.archive->name, describe_fragment(*sources.vae.archive));
  }
  reading.verdict.refuse("{} has no VAE. Give one with --vae.", sources.path);
}

/// Each part is whole in itself; this checks that the UNet takes what the text encoders give.
void join_parts(ModelSpec& spec, Reading& reading) {
  constexpr int64_t kSizeNumbers = 6;
  UNetSpec& unet = spec.unet;
  int64_t context_width = 0;
  for (const TextEncoderSpec& encoder : spec.text_encoders) {
    context_width += encoder.width;
    unet.pooled_width += encoder.pooled_width;
  }
  unet.size_features -= unet.pooled_width;

  const std::string& path = reading.sources.path;
  if (context_width != unet.context_width) {
    reading.verdict.refuse(
        "{}: its UNet takes a context of width {}, but its text encoders give {}. They come from "
        "different models: use a checkpoint whose parts belong together.",
        path, unet.context_width, context_width);
  }
  // Sinusoidal features are sines and cosines in equal numbers.
  if (unet.time_features % 2 != 0 || unet.size_features % (2 * kSizeNumbers) != 0 ||
      (unet.pooled_width > 0) != (unet.size_features > 0)) {
    reading.verdict.unsupported(path, "a model whose UNet embeds other conditions than time, prompt and size");
  }
  if (unet.in_channels != unet.out_channels) {
    reading.verdict.unsupported(
        path, fmt::format("a model whose UNet takes {} channels and returns {}", unet.in_channels, unet.out_channels));
  }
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
  decide_unet(spec.unet, family, sources, verdict);

  for (int index = 0; index < (is_xl(family) ? 2 : 1); ++index) {
    if (!sources.text_encoders[index].found()) continue;
    PartReader encoder(kTextEncoderNames[index], sources.text_encoders[index], *reading.tensors, verdict);
    spec.text_encoders.push_back(read_text_encoder(encoder, index == 1 || family == Family::Refiner));
    decide_text_encoder(spec.text_encoders.back(), family, sources, index, verdict);
  }

  if (reading.vae.found()) {
    PartReader vae("vae", reading.vae, *reading.tensors, verdict);
    if (const int64_t channels = latent_channels(vae); channels != 0 && channels != spec.unet.out_channels) {
      verdict.refuse(
          "{} has a VAE for latents of {} channels, but the UNet's have {}. Give --vae one that was made for {}.",
          reading.vae.archive->name, channels, spec.unet.out_channels, spec.family);
    }
    spec.vae = read_vae(vae);
    decide_vae(spec.vae, family, sources, reading.vae, verdict);
  }

  join_parts(spec, reading);
  decide_sampling(spec, family, sources, overrides, verdict);
  return spec;
}

}  // namespace

Reading read_model(const Files& files, const std::string& path, const Overrides& overrides) {
  Reading reading{.sources = find_sources(files, path, overrides.vae.empty())};
  reading.vae = overrides.vae.empty() ? reading.sources.vae : find_vae_source(files, overrides.vae);
  reading.identity = identify(reading.sources, reading.verdict);
  if (reading.identity.family) reading.spec = read_spec(reading, overrides);
  return reading;
}

void Checkpoint::require_encoder() const {
  if (!spec.vae.has_encoder()) fail_with_message(Fault::Input, encoder_problem);
}

Checkpoint open(const Files& files, const std::string& path, const Overrides& overrides) {
  Reading reading = read_model(files, path, overrides);
  if (!reading.verdict.problem().empty()) fail_with_message(Fault::Input, reading.verdict.problem());
  return {std::move(*reading.spec), std::move(reading.tensors)};
}

}  // namespace sfumato::checkpoint
