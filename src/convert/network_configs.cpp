#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "checkpoint/family.h"
#include "convert/configs.h"
#include "convert/json.h"
#include "formats/json.h"
#include "text/vocabulary.h"

namespace sfumato::convert {
namespace {

using checkpoint::Checkpoint;
using checkpoint::UNetLayer;
using checkpoint::UNetLevel;
using checkpoint::UNetSpec;

/// 1e-05, and not the double that is nearest to that float.
double shortest(float value) { return *formats::parse_number(fmt::format("{}", value)); }

int64_t extent(const Checkpoint& model, const std::string& tensor, size_t axis = 0) {
  return model.tensors->info(tensor).dims[axis];
}

bool is_uniform(const Json& list) {
  return std::adjacent_find(list.begin(), list.end(), std::not_equal_to()) == list.end();
}

/// diffusers takes one number in place of a list of equal ones.
Json collapsed(const Json& list) { return is_uniform(list) && list.front().is_number() ? list.front() : list; }

bool attends(const UNetLevel& level) { return !level.empty() && level.front().depth > 0; }

Json block_types(const std::vector<UNetLevel>& path, const std::string& kind) {
  Json types;
  for (const UNetLevel& level : path) types.push_back((attends(level) ? "CrossAttn" : "") + kind);
  return types;
}

Json middle_type(const UNetLevel& middle) {
  if (middle.empty()) return nullptr;
  return attends(middle) ? "UNetMidBlock2DCrossAttn" : "UNetMidBlock2D";
}

/// A level without transformers needs a depth all the same, and the middle takes the last level's.
Json depths_of(const std::vector<UNetLevel>& path, int64_t unused) {
  Json levels;
  for (const UNetLevel& level : path) {
    Json depths;
    for (const UNetLayer& layer : level) depths.push_back(attends(level) ? layer.depth : unused);
    levels.push_back(collapsed(depths));
  }
  return levels;
}

Json heads_by_level(const UNetSpec& unet) {
  std::vector<int64_t> heads;
  for (size_t level = 0; level < unet.down.size(); ++level) {
    const bool has_middle = level + 1 == unet.down.size() && !unet.middle.empty();
    heads.push_back(std::max({unet.down[level].front().heads, unet.up[unet.up.size() - 1 - level].front().heads,
                              has_middle ? unet.middle.front().heads : 0}));
  }
  std::ranges::replace(heads, 0, std::max<int64_t>(std::ranges::max(heads), 1));
  return collapsed(heads);
}

void add_embeddings(Json& config, const Checkpoint& model) {
  const UNetSpec& unet = model.spec.unet;
  const int64_t time_width = extent(model, "unet.time_embedding.linear_2.bias");
  if (time_width != 4 * unet.down.front().front().width) config["time_embedding_dim"] = time_width;
  // optimum takes a config that is silent about this for an outdated one.
  config["time_cond_proj_dim"] = unet.guidance_features > 0 ? Json(unet.guidance_features) : Json();
  if (unet.pooled_width == 0) return;
  config["addition_embed_type"] = "text_time";
  config["addition_time_embed_dim"] = unet.size_features / unet.size_numbers();
  config["projection_class_embeddings_input_dim"] = unet.pooled_width + unet.size_features;
}

Json tiny_vae_config(const checkpoint::VaeSpec& vae, int64_t width) {
  const auto counts = [](const std::vector<std::vector<int64_t>>& levels) {
    Json each;
    for (const std::vector<int64_t>& level : levels) each.push_back(level.size());
    return each;
  };
  Json config = config_of_class("AutoencoderTiny");
  config["num_decoder_blocks"] = counts(vae.up);
  config["num_encoder_blocks"] = counts(vae.has_encoder() ? vae.down : vae.up);
  config["decoder_block_out_channels"] = config["block_out_channels"] = config["encoder_block_out_channels"] =
      std::vector<int64_t>(vae.up.size(), width);
  return config;
}

Json usual_vae_config(const checkpoint::VaeSpec& vae) {
  Json config = config_of_class("AutoencoderKL");
  for (size_t level = vae.up.size(); level-- > 0;) {
    config["block_out_channels"].push_back(vae.up[level].front());
    config["down_block_types"].push_back("DownEncoderBlock2D");
    config["up_block_types"].push_back("UpDecoderBlock2D");
  }
  config["layers_per_block"] = vae.up.front().size() - 1;
  config["norm_num_groups"] = vae.norm_groups.value;
  config["act_fn"] = "silu";
  // Nothing tells a VAE that overflows at half precision from one that does not.
  config["force_upcast"] = true;
  return config;
}

/// What CLIP's two towers have in common. `layers` is the name of their list.
Json transformer_config(const Checkpoint& model, const std::string& layers, int64_t count, int64_t heads,
                        checkpoint::Activation activation, float norm_epsilon) {
  return {{"hidden_size", extent(model, layers + ".0.mlp.fc2.bias")},
          {"intermediate_size", extent(model, layers + ".0.mlp.fc1.bias")},
          {"num_hidden_layers", count},
          {"num_attention_heads", heads},
          {"hidden_act", activation == checkpoint::Activation::Gelu ? "gelu" : "quick_gelu"},
          {"layer_norm_eps", shortest(norm_epsilon)}};
}

/// Unless told, diffusers loads its networks as f32, and transformers loads its own as their config or file has them.
constexpr const char* kLoadedAs = "float32";

}  // namespace

bool projects_with_filters(const checkpoint::ModelSpec& spec) {
  return spec.family == name_of(checkpoint::Family::Sd1);
}

int64_t layers_in_folder(const checkpoint::TextEncoderSpec& encoder) {
  return encoder.normalizes_context ? encoder.context_layers : encoder.layers;
}

std::string_view beyond_diffusers(const UNetSpec& unet) {
  for (size_t level = 0; level < unet.down.size(); ++level) {
    const auto differs = [&](const UNetLayer& layer) { return layer.width != unet.down[level].front().width; };
    if (std::ranges::any_of(unet.down[level], differs) ||
        std::ranges::any_of(unet.up[unet.up.size() - 1 - level], differs)) {
      return "blocks of different widths at one resolution";
    }
  }
  const UNetLevel& last = unet.down.back();
  const bool middle_fits = attends(unet.middle) ? !attends(last) || last.front().depth == unet.middle.front().depth
                                                : unet.middle.size() <= 1;
  return middle_fits ? "" : "a middle block of an unusual depth";
}

std::string unet_config(const Checkpoint& model) {
  const checkpoint::ModelSpec& spec = model.spec;
  const UNetSpec& unet = spec.unet;
  Json config = config_of_class("UNet2DConditionModel");
  Json layers;
  for (const UNetLevel& level : unet.down) {
    config["block_out_channels"].push_back(level.front().width);
    layers.push_back(level.size());
  }
  config.update({{"in_channels", unet.in_channels},
                 {"out_channels", unet.out_channels},
                 {"layers_per_block", collapsed(layers)},
                 {"down_block_types", block_types(unet.down, "DownBlock2D")},
                 {"mid_block_type", middle_type(unet.middle)},
                 {"up_block_types", block_types(unet.up, "UpBlock2D")},
                 {"attention_head_dim", heads_by_level(unet)},  // Despite its name, a count.
                 {"cross_attention_dim", unet.context_width},
                 {"use_linear_projection", !projects_with_filters(spec)},
                 {"norm_num_groups", unet.norm_groups.value},
                 {"norm_eps", shortest(unet.norm_epsilon)},
                 {"upcast_attention", spec.family == name_of(checkpoint::Family::Sd2)}});

  const int64_t unused = attends(unet.middle) ? unet.middle.front().depth : 1;
  const Json down = depths_of(unet.down, unused);
  const Json up = depths_of(unet.up, unused);
  config["transformer_layers_per_block"] = collapsed(down);
  const bool has_lists = std::any_of(down.begin(), down.end(), [](const Json& depths) { return depths.is_array(); });
  if (has_lists || !std::equal(up.begin(), up.end(), down.rbegin())) {
    config["reverse_transformer_layers_per_block"] = up;
  }
  add_embeddings(config, model);
  if (spec.native_size.reason.evidence != checkpoint::Evidence::ProbePending) {
    config["sample_size"] = ceil_div(spec.native_size.value, spec.vae.factor());
  }
  return text_of(config);
}

std::string vae_config(const Checkpoint& model) {
  const checkpoint::VaeSpec& vae = model.spec.vae;
  Json config = vae.is_tiny ? tiny_vae_config(vae, extent(model, "vae.decoder.layers.0.bias")) : usual_vae_config(vae);
  config.update({{"in_channels", 3},
                 {"out_channels", 3},
                 {"latent_channels", vae.latent_channels},
                 {"scaling_factor", vae.latent_scale.value}});
  if (!vae.is_tiny) config["sample_size"] = model.spec.native_size.value;
  return text_of(config);
}

std::string text_encoder_config(const Checkpoint& model, const checkpoint::TextEncoderSpec& encoder) {
  const bool is_pooled = encoder.pooled_width > 0;
  Json config = transformer_config(model, encoder.name + ".encoder.layers", layers_in_folder(encoder),
                                   encoder.heads.value, encoder.activation.value, encoder.norm_epsilon);
  config.update({{"architectures", Json::array({is_pooled ? "CLIPTextModelWithProjection" : "CLIPTextModel"})},
                 {"model_type", "clip_text_model"},
                 {"torch_dtype", kLoadedAs},
                 {"vocab_size", extent(model, encoder.name + ".embeddings.token_embedding.weight")},
                 {"max_position_embeddings", encoder.tokens},
                 {"projection_dim", is_pooled ? encoder.pooled_width : encoder.width},
                 {"bos_token_id", text::kStartToken},
                 {"eos_token_id", text::kEndToken},
                 {"pad_token_id", encoder.pad_token.value}});
  return text_of(config);
}

std::string safety_checker_config(const Checkpoint& model) {
  const checkpoint::SafetyCheckerSpec& checker = *model.spec.safety_checker;
  Json vision = transformer_config(model, "safety_checker.vision_model.encoder.layers", checker.layers, checker.heads,
                                   checker.activation, checker.norm_epsilon);
  vision.update({{"model_type", "clip_vision_model"}, {"image_size", checker.side}, {"patch_size", checker.patch}});
  return text_of({{"architectures", Json::array({"StableDiffusionSafetyChecker"})},
                  {"model_type", "clip"},
                  {"torch_dtype", kLoadedAs},
                  {"projection_dim", extent(model, "safety_checker.visual_projection.weight")},
                  {"vision_config", vision}});
}

std::string feature_extractor_config(const checkpoint::SafetyCheckerSpec& checker) {
  constexpr int kBicubic = 3;
  Json config{{"image_processor_type", "CLIPImageProcessor"},
              {"resample", kBicubic},
              {"size", {{"shortest_edge", checker.scaled_side}}},
              {"crop_size", {{"height", checker.side}, {"width", checker.side}}}};
  for (const char* step : {"do_convert_rgb", "do_resize", "do_center_crop", "do_rescale", "do_normalize"}) {
    config[step] = true;
  }
  for (const float mean : checker.means) config["image_mean"].push_back(shortest(mean));
  for (const float deviation : checker.deviations) config["image_std"].push_back(shortest(deviation));
  return text_of(config);
}

}  // namespace sfumato::convert
