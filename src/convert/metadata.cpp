#include "convert/metadata.h"

#include <fmt/core.h>

#include <string>
#include <tuple>

#include "checkpoint/embedded.h"
#include "convert/configs.h"

namespace sfumato::convert {
namespace {

using checkpoint::Evidence;
using formats::Metadata;

std::string config_key(const std::string& name) { return checkpoint::kConfigKey + name; }

/// Those of Stability AI's ModelSpec that stay true of other bytes, and that are not written afresh.
bool is_passed_on(std::string_view key) {
  return key.starts_with("modelspec.") && !key.starts_with("modelspec.hash") && !key.starts_with("modelspec.predict");
}

bool has_usual_betas(const checkpoint::NoiseSchedule& noise) {
  const auto betas = [](const checkpoint::NoiseSchedule& each) {
    return std::tuple(each.curve, each.beta_start, each.beta_end, each.timesteps);
  };
  return betas(noise) == betas({});
}

}  // namespace

Metadata sampling_metadata(const checkpoint::ModelSpec& spec, const Metadata& source) {
  Metadata metadata{{checkpoint::kFormatKey, std::to_string(checkpoint::kConvertedFormat)}};
  for (const auto& entry : source) {
    if (is_passed_on(entry.first)) metadata.insert(entry);
  }
  if (spec.preset.reason.evidence != Evidence::Convention)
    metadata[checkpoint::kPresetKey] = name_of(spec.preset.value);
  if (spec.preset_steps) metadata[checkpoint::kPresetStepsKey] = std::to_string(*spec.preset_steps);
  return metadata;
}

Metadata unet_metadata(const checkpoint::Checkpoint& model, const Metadata& source) {
  const checkpoint::ModelSpec& spec = model.spec;
  Metadata metadata = sampling_metadata(spec, source);
  metadata[config_key("unet")] = unet_config(model);
  // What was only assumed, or is still to be probed, is left as open as it was.
  const Evidence evidence = spec.prediction.reason.evidence;
  if (evidence != Evidence::Convention && evidence != Evidence::ProbePending) {
    metadata["modelspec.prediction_type"] = spec.prediction.value == checkpoint::Prediction::Velocity ? "v" : "epsilon";
  }
  if (spec.scheduler || !has_usual_betas(spec.noise.value)) metadata[config_key("scheduler")] = scheduler_config(spec);
  return metadata;
}

Metadata checkpoint_metadata(const checkpoint::Checkpoint& model, const Metadata& source) {
  Metadata metadata = unet_metadata(model, source);
  metadata[config_key("vae")] = vae_config(model);
  metadata[config_key("model_index")] = index_settings(model.spec);
  for (const checkpoint::TextEncoderSpec& encoder : model.spec.text_encoders) {
    metadata[config_key(encoder.name)] = text_encoder_config(model, encoder);
    metadata[config_key(tokenizer_name(encoder))] = special_tokens(encoder);
  }
  return metadata;
}

}  // namespace sfumato::convert
