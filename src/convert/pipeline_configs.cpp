#include <vector>

#include "checkpoint/embedded.h"
#include "checkpoint/sources.h"
#include "convert/configs.h"
#include "convert/json.h"
#include "text/vocabulary.h"

namespace sfumato::convert {
namespace {

using checkpoint::ModelSpec;
using checkpoint::Preset;
using checkpoint::SchedulerSpec;

constexpr const char* kStartOfText = "<|startoftext|>";
constexpr const char* kEndOfText = "<|endoftext|>";

bool is_xl(const ModelSpec& spec) { return spec.unet.pooled_width > 0; }

const char* pipeline_class(const ModelSpec& spec) {
  if (spec.unet.inpaints()) return is_xl(spec) ? "StableDiffusionXLInpaintPipeline" : "StableDiffusionInpaintPipeline";
  if (spec.unet.takes_aesthetic_score) return "StableDiffusionXLImg2ImgPipeline";
  return is_xl(spec) ? "StableDiffusionXLPipeline" : "StableDiffusionPipeline";
}

SchedulerSpec stand_in_for(const ModelSpec& spec) {
  const auto trailing = [](const char* name) {
    return SchedulerSpec{.class_name = name, .timestep_spacing = "trailing", .states_spacing = true};
  };
  switch (spec.preset.value) {
    case Preset::Turbo: return trailing("EulerAncestralDiscreteScheduler");
    case Preset::Lightning: return trailing("EulerDiscreteScheduler");
    case Preset::Lcm: return {.class_name = "LCMScheduler"};
    case Preset::None: break;
  }
  constexpr const char* kUsual = "DPMSolverMultistepScheduler";
  return spec.noise.value.zero_terminal_snr ? trailing(kUsual)
                                            : SchedulerSpec{.class_name = kUsual, .karras_sigmas = true};
}

bool names_scheduler(const ModelSpec& spec) { return spec.scheduler && !spec.scheduler->class_name.empty(); }

SchedulerSpec scheduler_of(const ModelSpec& spec) {
  return names_scheduler(spec) ? *spec.scheduler : stand_in_for(spec);
}

Json settings_of_index(const ModelSpec& spec) {
  return is_xl(spec) ? Json{{"force_zeros_for_empty_prompt", spec.zero_negative.value}} : Json::object();
}

Json special_tokens_of(const checkpoint::TextEncoderSpec& encoder) {
  return {{"bos_token", kStartOfText},
          {"eos_token", kEndOfText},
          {"unk_token", kEndOfText},
          {"pad_token", encoder.pad_token.value == text::kEndToken ? kEndOfText : "!"}};
}

}  // namespace

std::string model_index(const ModelSpec& spec, Layout layout) {
  Json index = config_of_class(pipeline_class(spec));
  index["_sfumato_format"] = checkpoint::kConvertedFormat;
  index.update(settings_of_index(spec));
  const auto add = [&](const std::string& component, const Json& library, const Json& name) {
    index[component] = Json::array({library, name});
  };
  const auto add_network = [&](const std::string& component, const char* library, const char* name) {
    layout == Layout::Onnx ? add(component, "diffusers", "OnnxRuntimeModel") : add(component, library, name);
  };

  // diffusers wants to be told of what is absent, too.
  for (const char* absent : {"text_encoder", "tokenizer", "feature_extractor"}) add(absent, nullptr, nullptr);
  add("scheduler", "diffusers", scheduler_of(spec).class_name);
  add_network("unet", "diffusers", "UNet2DConditionModel");
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) {
    add_network(encoder.name, "transformers",
                encoder.pooled_width > 0 ? "CLIPTextModelWithProjection" : "CLIPTextModel");
    add(tokenizer_name(encoder), "transformers", "CLIPTokenizer");
  }
  for (const std::string& name : vae_names(spec, layout)) {
    add_network(name, "diffusers", spec.vae.is_tiny ? "AutoencoderTiny" : "AutoencoderKL");
  }
  if (spec.unet.takes_aesthetic_score) index["requires_aesthetics_score"] = true;
  if (!is_xl(spec)) {
    index["requires_safety_checker"] = spec.safety_checker.has_value();
    add(checkpoint::kSafetyCheckerName, nullptr, nullptr);
  }
  if (spec.safety_checker) {
    add_network(checkpoint::kSafetyCheckerName, "stable_diffusion", "StableDiffusionSafetyChecker");
    add("feature_extractor", "transformers", "CLIPImageProcessor");
  }
  return text_of(index);
}

std::string index_settings(const ModelSpec& spec) { return text_of(settings_of_index(spec)); }

std::vector<std::string> vae_names(const ModelSpec& spec, Layout layout) {
  if (layout == Layout::Diffusers) return {"vae"};
  if (!spec.vae.has_encoder()) return {"vae_decoder"};
  return {"vae_decoder", "vae_encoder"};
}

std::string scheduler_config(const ModelSpec& spec) {
  const SchedulerSpec scheduler = scheduler_of(spec);
  const checkpoint::NoiseSchedule& noise = spec.noise.value;
  Json config = config_of_class(scheduler.class_name);
  config.update(
      {{"beta_schedule", noise.curve == checkpoint::NoiseSchedule::Curve::Linear ? "linear" : "scaled_linear"},
       {"beta_start", noise.beta_start},
       {"beta_end", noise.beta_end},
       {"num_train_timesteps", noise.timesteps},
       {"prediction_type", spec.prediction.value == checkpoint::Prediction::Velocity ? "v_prediction" : "epsilon"},
       {"steps_offset", scheduler.steps_offset},
       // These are for whichever class a user swaps in, as in the published models' files.
       {"set_alpha_to_one", scheduler.set_alpha_to_one},
       {"skip_prk_steps", true},
       {"clip_sample", false}});
  const auto add_if = [&](bool holds, const char* key, const Json& value) {
    if (holds) config[key] = value;
  };
  add_if(!names_scheduler(spec), checkpoint::kStandInKey, scheduler.class_name);
  add_if(noise.zero_terminal_snr, "rescale_betas_zero_snr", true);
  add_if(scheduler.states_spacing, "timestep_spacing", scheduler.timestep_spacing);
  add_if(scheduler.karras_sigmas, "use_karras_sigmas", true);
  add_if(scheduler.exponential_sigmas, "use_exponential_sigmas", true);
  add_if(scheduler.stochastic, "algorithm_type", "sde-dpmsolver++");
  add_if(scheduler.distilled_steps != SchedulerSpec().distilled_steps, "original_inference_steps",
         scheduler.distilled_steps);
  return text_of(config);
}

std::string tokenizer_name(const checkpoint::TextEncoderSpec& encoder) {
  return checkpoint::kTokenizerNames[encoder.name == checkpoint::kTextEncoderNames[0] ? 0 : 1];
}

std::string tokenizer_config(const checkpoint::TextEncoderSpec& encoder) {
  Json config = special_tokens_of(encoder);
  config.update({{"tokenizer_class", "CLIPTokenizer"}, {"model_max_length", encoder.tokens}, {"do_lower_case", true}});
  return text_of(config);
}

std::string special_tokens(const checkpoint::TextEncoderSpec& encoder) { return text_of(special_tokens_of(encoder)); }

std::string vocabulary() {
  Json ids;
  for (int32_t id = 0; const std::string& spelling : text::token_spellings()) ids[spelling] = id++;
  return text_of(ids);
}

}  // namespace sfumato::convert
