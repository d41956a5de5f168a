#include <fmt/ranges.h>

#include <algorithm>

#include "seeded_architecture.h"

namespace sfumato::seeded {
namespace {

std::string list(const auto& items) { return fmt::format("[{}]", fmt::join(items, ", ")); }

/// Writes a JSON object whose strings need no escapes.
class Object {
 public:
  Object& set(std::string_view key, const char* text) { return raw(key, fmt::format("\"{}\"", text)); }
  Object& set(std::string_view key, const auto& value) { return raw(key, fmt::to_string(value)); }
  template <typename Item>
  Object& set(std::string_view key, const std::vector<Item>& items) {
    return raw(key, list(items));
  }
  Object& names(std::string_view key, const std::vector<const char*>& texts) {
    return raw(key, fmt::format("[\"{}\"]", fmt::join(texts, "\", \"")));
  }
  Object& raw(std::string_view key, std::string_view value) {
    members_.push_back(fmt::format("  \"{}\": {}", key, value));
    return *this;
  }
  std::string text() const { return fmt::format("{{\n{}\n}}\n", fmt::join(members_, ",\n")); }

 private:
  std::vector<std::string> members_;
};

const char* scheduler_class(const Architecture& model) {
  if (model.guidance_features > 0) return "LCMScheduler";
  return model.is_xl() ? "EulerDiscreteScheduler" : model.family == Family::Sd1 ? "PNDMScheduler" : "DDIMScheduler";
}

const char* pipeline_class(const Architecture& model) {
  if (model.guidance_features > 0) return "LatentConsistencyModelPipeline";
  if (model.family == Family::Refiner) return "StableDiffusionXLImg2ImgPipeline";
  if (model.inpaints) return model.is_xl() ? "StableDiffusionXLInpaintPipeline" : "StableDiffusionInpaintPipeline";
  return model.is_xl() ? "StableDiffusionXLPipeline" : "StableDiffusionPipeline";
}

Object index_config(const Architecture& model) {
  const bool is_refiner = model.family == Family::Refiner;
  Object config;
  config.set("_class_name", pipeline_class(model)).names("scheduler", {"diffusers", scheduler_class(model)});
  if (is_refiner) {
    config.raw("text_encoder", "[null, null]").raw("tokenizer", "[null, null]").set("requires_aesthetics_score", true);
  } else {
    config.names("text_encoder", {"transformers", "CLIPTextModel"})
        .names("tokenizer", {"transformers", "CLIPTokenizer"});
  }
  config.names("unet", {"diffusers", "UNet2DConditionModel"}).names("vae", {"diffusers", "AutoencoderKL"});
  if (!model.is_xl()) return config.set("requires_safety_checker", false);
  return config.names("text_encoder_2", {"transformers", "CLIPTextModelWithProjection"})
      .names("tokenizer_2", {"transformers", "CLIPTokenizer"})
      .set("force_zeros_for_empty_prompt", !is_refiner);
}

Object scheduler_config(const Architecture& model) {
  Object config;
  config.set("_class_name", scheduler_class(model))
      .set("beta_schedule", "scaled_linear")
      .set("beta_start", 0.00085)
      .set("beta_end", 0.012)
      .set("num_train_timesteps", 1000)
      .set("prediction_type", model.predicts_v ? "v_prediction" : "epsilon")
      .set("clip_sample", false)
      .set("set_alpha_to_one", false)
      .set("skip_prk_steps", true)
      .set("steps_offset", 1);
  return model.is_xl() ? config.set("timestep_spacing", "leading") : config;
}

Object text_config(const Architecture& model, const TextArchitecture& text) {
  return Object()
      .set("model_type", "clip_text_model")
      .set("hidden_act", text.open_clip ? "gelu" : "quick_gelu")
      .set("hidden_size", text.width)
      .set("intermediate_size", text.hidden)
      .set("num_attention_heads", text.heads)
      .set("num_hidden_layers", model.family == Family::Sd2 ? text.layers - 1 : text.layers)
      .set("projection_dim", text.width)
      .set("layer_norm_eps", 1e-5)
      .set("max_position_embeddings", 77)
      .set("vocab_size", 49408)
      .set("bos_token_id", 0)
      .set("eos_token_id", 2);
}

/// What a UNet's config and a ControlNet's have in common.
Object way_down_config(const char* class_name, const Architecture& model) {
  std::vector<int64_t> widths, depths, heads;
  std::vector<const char*> types;
  for (const Level& level : model.levels) {
    widths.push_back(level.width);
    // The middle takes the last of these, and a level with no transformers ignores its own.
    depths.push_back(std::max<int64_t>(level.depth == 0 ? model.middle_depth() : level.depth, 0));
    heads.push_back(level.heads);
    types.push_back(level.depth != 0 ? "CrossAttnDownBlock2D" : "DownBlock2D");
  }
  Object config;
  config.set("_class_name", class_name)
      .set("block_out_channels", widths)
      .set("transformer_layers_per_block", depths)
      .set("attention_head_dim", heads)
      .names("down_block_types", types)
      .set("cross_attention_dim", model.context_width())
      .set("norm_num_groups", model.norm_groups)
      .set("use_linear_projection", model.family != Family::Sd1);
  if (!model.is_xl()) return config;
  return config.set("addition_embed_type", "text_time")
      .set("addition_time_embed_dim", model.size_features)
      .set("projection_class_embeddings_input_dim", model.added_width());
}

Object unet_config(const Architecture& model) {
  std::vector<int64_t> layers;
  std::vector<const char*> types;
  for (const Level& level : model.levels) {
    layers.push_back(level.layers);
    types.insert(types.begin(), level.depth > 0 ? "CrossAttnUpBlock2D" : "UpBlock2D");
  }
  Object config = way_down_config("UNet2DConditionModel", model);
  config.set("sample_size", model.native_size / 8).set("layers_per_block", layers).names("up_block_types", types);
  if (model.inpaints) config.set("in_channels", 9);
  if (model.guidance_features > 0) config.set("time_cond_proj_dim", model.guidance_features);
  if (model.middle == Middle::OneBlock) config.set("mid_block_type", "UNetMidBlock2D");
  if (model.middle == Middle::None) config.raw("mid_block_type", "null");
  if (model.up_depths.empty()) return config;
  std::vector<std::string> depths(model.up_depths.size());
  std::ranges::transform(model.up_depths, depths.begin(), list<std::vector<int64_t>>);
  return config.set("reverse_transformer_layers_per_block", depths);
}

Object controlnet_config(const Architecture& model) {
  return way_down_config("ControlNetModel", model)
      .set("layers_per_block", model.levels[0].layers)
      .set("conditioning_embedding_out_channels", model.hint_widths);
}

Object vae_config(const Architecture& model) {
  return Object()
      .set("_class_name", "AutoencoderKL")
      .set("block_out_channels", model.vae_widths)
      .set("layers_per_block", model.vae_layers)
      .names("down_block_types", std::vector(model.vae_widths.size(), +"DownEncoderBlock2D"))
      .names("up_block_types", std::vector(model.vae_widths.size(), +"UpDecoderBlock2D"))
      .set("norm_num_groups", model.norm_groups)
      .set("sample_size", model.native_size)
      .set("scaling_factor", model.is_xl() ? 0.13025 : 0.18215);
}

}  // namespace

std::map<std::string, std::string> configs_of(const Architecture& architecture) {
  if (architecture.is_controlnet()) return {{"config.json", controlnet_config(architecture).text()}};
  std::map<std::string, std::string> files{{"model_index.json", index_config(architecture).text()},
                                           {"scheduler/scheduler_config.json", scheduler_config(architecture).text()},
                                           {"unet/config.json", unet_config(architecture).text()},
                                           {"vae/config.json", vae_config(architecture).text()}};
  for (size_t index = 0; index < architecture.texts.size(); ++index) {
    const TextArchitecture& text = architecture.texts[index];
    const std::string suffix = architecture.text_suffix(index);
    files["text_encoder" + suffix + "/config.json"] = text_config(architecture, text).text();
    files["tokenizer" + suffix + "/special_tokens_map.json"] =
        Object().set("pad_token", text.open_clip ? "!" : "<|endoftext|>").text();
  }
  return files;
}

}  // namespace sfumato::seeded
