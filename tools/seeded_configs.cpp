#include <fmt/format.h>

#include <algorithm>

#include "seeded_architecture.h"

namespace sfumato::seeded {
namespace {

/// Writes a JSON object whose strings need no escapes.
class Object {
 public:
  Object& set(std::string_view key, const char* text) { return raw(key, fmt::format("\"{}\"", text)); }
  Object& set(std::string_view key, const auto& value) { return raw(key, fmt::to_string(value)); }
  Object& set(std::string_view key, const std::vector<int64_t>& numbers) {
    return raw(key, fmt::format("[{}]", fmt::join(numbers, ", ")));
  }
  Object& names(std::string_view key, const std::vector<const char*>& texts) {
    return raw(key, fmt::format("[\"{}\"]", fmt::join(texts, "\", \"")));
  }
  std::string text() const { return fmt::format("{{\n{}\n}}\n", fmt::join(members_, ",\n")); }

 private:
  Object& raw(std::string_view key, std::string_view value) {
    members_.push_back(fmt::format("  \"{}\": {}", key, value));
    return *this;
  }

  std::vector<std::string> members_;
};

const char* scheduler_class(Family family) {
  return family == Family::Sd1 ? "PNDMScheduler" : family == Family::Sd2 ? "DDIMScheduler" : "EulerDiscreteScheduler";
}

Object index_config(const Architecture& model) {
  const bool is_xl = model.family == Family::Sdxl;
  Object config;
  config.set("_class_name", is_xl ? "StableDiffusionXLPipeline" : "StableDiffusionPipeline")
      .names("scheduler", {"diffusers", scheduler_class(model.family)})
      .names("text_encoder", {"transformers", "CLIPTextModel"})
      .names("tokenizer", {"transformers", "CLIPTokenizer"})
      .names("unet", {"diffusers", "UNet2DConditionModel"})
      .names("vae", {"diffusers", "AutoencoderKL"});
  if (!is_xl) return config.set("requires_safety_checker", false);
  return config.names("text_encoder_2", {"transformers", "CLIPTextModelWithProjection"})
      .names("tokenizer_2", {"transformers", "CLIPTokenizer"})
      .set("force_zeros_for_empty_prompt", true);
}

Object scheduler_config(const Architecture& model) {
  Object config;
  config.set("_class_name", scheduler_class(model.family))
      .set("beta_schedule", "scaled_linear")
      .set("beta_start", 0.00085)
      .set("beta_end", 0.012)
      .set("num_train_timesteps", 1000)
      .set("prediction_type", model.predicts_v ? "v_prediction" : "epsilon")
      .set("clip_sample", false)
      .set("set_alpha_to_one", false)
      .set("skip_prk_steps", true)
      .set("steps_offset", 1);
  return model.family == Family::Sdxl ? config.set("timestep_spacing", "leading") : config;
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

Object unet_config(const Architecture& model) {
  std::vector<int64_t> widths, layers, depths, heads;
  std::vector<const char*> down, up;
  for (const Level& level : model.levels) {
    widths.push_back(level.width);
    layers.push_back(level.layers);
    depths.push_back(std::max<int64_t>(level.depth, 1));
    heads.push_back(level.heads);
    down.push_back(level.depth > 0 ? "CrossAttnDownBlock2D" : "DownBlock2D");
    up.insert(up.begin(), level.depth > 0 ? "CrossAttnUpBlock2D" : "UpBlock2D");
  }
  Object config;
  config.set("_class_name", "UNet2DConditionModel")
      .set("sample_size", model.native_size / 8)
      .set("block_out_channels", widths)
      .set("layers_per_block", layers)
      .set("transformer_layers_per_block", depths)
      .set("attention_head_dim", heads)
      .names("down_block_types", down)
      .names("up_block_types", up)
      .set("cross_attention_dim", model.context_width())
      .set("norm_num_groups", model.norm_groups)
      .set("use_linear_projection", model.family != Family::Sd1);
  if (model.family != Family::Sdxl) return config;
  return config.set("addition_embed_type", "text_time")
      .set("addition_time_embed_dim", model.size_features)
      .set("projection_class_embeddings_input_dim", model.added_width());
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
      .set("scaling_factor", model.family == Family::Sdxl ? 0.13025 : 0.18215);
}

}  // namespace

std::map<std::string, std::string> configs_of(const Architecture& architecture) {
  std::map<std::string, std::string> files{{"model_index.json", index_config(architecture).text()},
                                           {"scheduler/scheduler_config.json", scheduler_config(architecture).text()},
                                           {"unet/config.json", unet_config(architecture).text()},
                                           {"vae/config.json", vae_config(architecture).text()}};
  for (size_t index = 0; index < architecture.texts.size(); ++index) {
    const TextArchitecture& text = architecture.texts[index];
    const std::string suffix = index == 0 ? "" : "_2";
    files["text_encoder" + suffix + "/config.json"] = text_config(architecture, text).text();
    files["tokenizer" + suffix + "/special_tokens_map.json"] =
        Object().set("pad_token", text.open_clip ? "!" : "<|endoftext|>").text();
  }
  return files;
}

}  // namespace sfumato::seeded
