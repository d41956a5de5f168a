#include "checkpoint/presence.h"

#include "checkpoint/part_reader.h"

namespace sfumato::checkpoint {
namespace {

void check_text_encoders_present(const Sources& sources, Family family, const Overrides& overrides, Verdict& verdict) {
  for (int index = 0; index < std::ssize(sources.text_encoders); ++index) {
    const Part& part = sources.text_encoders[index];
    const std::string& given = text_encoder_path(overrides, index);
    const char* flag = kTextEncoderFlags[index];
    if (!has_text_encoder(family, index)) {
      if (given.empty()) continue;
      verdict.refuse("{} does not apply: {} is an {} model, whose one text encoder is given with {}.", flag,
                     sources.unet_path, name_of(family), kTextEncoderFlags[1 - index]);
    } else if (!part.found() && !given.empty()) {
      verdict.refuse("{}: {} is {}, with no such CLIP text encoder. Give an encoder's file or folder.", flag, given,
                     describe_fragment(*part.archive));
    } else if (!part.found()) {
      verdict.refuse("{} has no {}text encoder. {}, or give one with {}.", sources.path,
                     index == 1 && family == Family::Sdxl ? "second " : "",
                     sources.is_pipeline_folder ? fmt::format("Download its {} folder", kTextEncoderNames[index])
                                                : "Use a full checkpoint",
                     flag);
    }
  }
}

/// Their widths add up to the UNet's context either way round.
void check_text_encoder_order(const Sources& sources, const Overrides& overrides, Verdict& verdict) {
  if (overrides.text_encoder.empty() || overrides.text_encoder_2.empty()) return;
  const auto width = [&](int index) {
    const Part& part = sources.text_encoders[index];
    TensorViews unused;
    return part.found() ? PartReader("", part, unused, verdict).width({{"final_layer_norm.weight"}}) : 0;
  };
  if (width(0) <= width(1)) return;
  verdict.refuse("--text-encoder {} is wider than --text-encoder-2 {}, so they are the wrong way round. Swap them.",
                 overrides.text_encoder, overrides.text_encoder_2);
}

/// SDXL's first text encoder and its VAE have the shapes of SD 1's, but its latents are not the same.
void check_unet_suits_model(const Sources& sources, Family family, const Overrides& overrides, Verdict& verdict) {
  if (!sources.unet_is_replaced() || is_xl(family) || !sources.text_encoders[1].found() || !overrides.vae.empty())
    return;
  verdict.refuse("--unet: {} is an {} UNet, but {} is an SDXL model. Use parts of one family.", sources.unet_path,
                 name_of(family), sources.path);
}

void check_vae_present(Reading& reading, const Overrides& overrides) {
  const Sources& sources = reading.sources;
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

}  // namespace

void check_parts_present(Reading& reading, const Overrides& overrides) {
  const Family family = *reading.identity.family;
  const Sources& sources = reading.sources;
  Verdict& verdict = reading.verdict;
  check_text_encoders_present(sources, family, overrides, verdict);
  check_text_encoder_order(sources, overrides, verdict);
  check_unet_suits_model(sources, family, overrides, verdict);
  check_vae_present(reading, overrides);
}

}  // namespace sfumato::checkpoint
