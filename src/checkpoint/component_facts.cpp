#include <algorithm>
#include <numeric>
#include <vector>

#include "checkpoint/facts.h"

namespace sfumato::checkpoint {
namespace {

constexpr int32_t kEndOfText = 49407;
constexpr int64_t kSd1Heads = 8;
constexpr int64_t kHeadWidth = 64;

int64_t heads_of_width(int64_t width, int64_t head_width) { return std::max<int64_t>(width / head_width, 1); }

void check_divides(int64_t count, std::string_view what, int64_t width, const Reason& reason, const Part& part,
                   Verdict& verdict) {
  if (width % count == 0) return;
  verdict.refuse(
      "{}: a layer of width {} cannot be split into the {} {} that {} gives. Use the model as a diffusers "
      "folder whose config has the right number.",
      part.archive->name, width, count, what, reason.source);
}

/// The convention is 32 groups, or the most that such a model's widths allow.
Fact<int64_t> decide_groups(const Part& part, const std::vector<int64_t>& widths, Verdict& verdict) {
  Fact<int64_t> groups{32};
  for (const int64_t width : widths) groups.value = std::gcd(groups.value, width);
  if (const auto stated = part.config.integer("norm_num_groups")) groups = {*stated, part.config.reason()};
  for (const int64_t width : widths) check_divides(groups.value, "norm groups", width, groups.reason, part, verdict);
  return groups;
}

/// A sidecar's setting for the UNet, which the original code keeps under one of two names.
std::optional<int64_t> sidecar_integer(const Config& sidecar, std::string_view key) {
  for (const char* owner : {"unet_config", "network_config"}) {
    const std::string path = fmt::format("model.params.{}.params.{}", owner, key);
    if (sidecar.text(path) != "-1" && sidecar.text(path)) return sidecar.integer(path);
  }
  return std::nullopt;
}

Fact<int64_t> decide_heads(int64_t width, size_t level, Family family, const Config& config, const Config& sidecar) {
  if (config.exists()) {
    // Despite its name, attention_head_dim is a count.
    for (const char* key : {"num_attention_heads", "attention_head_dim"}) {
      if (const auto heads = config.integer(key)) return {*heads, config.reason()};
      if (const auto heads = config.integer(fmt::format("{}.{}", key, level))) return {*heads, config.reason()};
    }
    return {kSd1Heads, config.reason()};
  }
  if (const auto head_width = sidecar_integer(sidecar, "num_head_channels")) {
    return {heads_of_width(width, *head_width), sidecar.reason()};
  }
  if (const auto heads = sidecar_integer(sidecar, "num_heads")) return {*heads, sidecar.reason()};
  return {family == Family::Sd1 ? kSd1Heads : heads_of_width(width, kHeadWidth)};
}

Fact<int32_t> decide_pad_token(const Config& tokenizer, bool is_open_clip, Verdict& verdict) {
  for (const char* key : {"pad_token", "pad_token.content"}) {
    const std::optional<std::string> token = tokenizer.text(key);
    if (token == "!") return {0, tokenizer.reason()};
    if (token == "<|endoftext|>") return {kEndOfText, tokenizer.reason()};
    if (token) tokenizer.refuse(key, verdict);
  }
  return {is_open_clip ? 0 : kEndOfText};
}

/// SD 2 reads the last layer but one of 24. Folders, and some single files, leave the unused one out.
bool lacks_unused_layer(const TextEncoderSpec& spec, const Part& part) {
  const bool has_original_names = (*part.naming)("final_layer_norm").name.ends_with("ln_final");
  return part.config.exists() || spec.layers == 23 || (!has_original_names && spec.layers != 24);
}

}  // namespace

void check_block_settings(const Config& config, Verdict& verdict) {
  config.require({{"act_fn", "silu"},
                  {"attention_type", "default"},
                  {"center_input_sample", "false"},
                  {"class_embed_type", ""},
                  {"addition_embed_type", "text_time"},
                  {"downsample_padding", "1"},
                  {"dual_cross_attention", "false"},
                  {"encoder_hid_dim", ""},
                  {"flip_sin_to_cos", "true"},
                  {"freq_shift", "0"},
                  {"mid_block_scale_factor", "1"},
                  {"only_cross_attention", "false"},
                  {"resnet_out_scale_factor", "1"},
                  {"resnet_skip_time_act", "false"},
                  {"resnet_time_scale_shift", "default"},
                  {"time_embedding_act_fn", ""},
                  {"time_embedding_type", "positional"},
                  {"timestep_post_act", ""}},
                 verdict);
}

void check_settings(const Sources& sources, Verdict& verdict) {
  sources.unet.config.require({{"_class_name", "UNet2DConditionModel"}}, verdict);
  check_block_settings(sources.unet.config, verdict);
  for (const Part& encoder : sources.text_encoders) {
    encoder.config.require({{"model_type", "clip_text_model"}, {"use_attention_mask", "false"}}, verdict);
  }
}

void decide_text_encoder(TextEncoderSpec& spec, Family family, const Sources& sources, int index, Verdict& verdict) {
  const Part& part = sources.text_encoders[index];
  const Config& config = part.config;
  const bool is_open_clip = family == Family::Sd2 || index == 1;

  spec.heads = {heads_of_width(spec.width, kHeadWidth)};
  if (const auto heads = config.integer("num_attention_heads")) spec.heads = {*heads, config.reason()};
  check_divides(spec.heads.value, "heads", spec.width, spec.heads.reason, part, verdict);

  spec.activation = {is_open_clip ? Activation::Gelu : Activation::QuickGelu};
  if (const auto name = config.text("hidden_act")) {
    if (name != "gelu" && name != "quick_gelu") config.refuse("hidden_act", verdict);
    spec.activation = {name == "gelu" ? Activation::Gelu : Activation::QuickGelu, config.reason()};
  }
  spec.pad_token = decide_pad_token(sources.tokenizers[index], is_open_clip, verdict);
  spec.norm_epsilon = static_cast<float>(config.real("layer_norm_eps", 1).value_or(spec.norm_epsilon));

  const int64_t stated_layers = config.integer("num_hidden_layers").value_or(spec.layers);
  if (stated_layers > spec.layers) {
    verdict.refuse("{} has {} layers, but {} says {}. Download both again.", part.archive->name, spec.layers,
                   config.file(), stated_layers);
  }
  spec.layers = std::min(spec.layers, stated_layers);

  const bool reads_last =
      family == Family::Sd1 ||
      (family == Family::Sd2 && sources.sidecar.text("model.params.cond_stage_config.params.layer") == "last");
  const bool uses_all = reads_last || (family == Family::Sd2 && lacks_unused_layer(spec, part));
  spec.context_layers = uses_all ? spec.layers : spec.layers - 1;
  spec.usual_clip_skip = reads_last ? 1 : 2;
  spec.normalizes_context = !is_xl(family);
}

void decide_unet(UNetSpec& spec, Family family, const Sources& sources, const Part& unet, Verdict& verdict) {
  const Config& config = unet.config;
  // Users copy a published model's sidecar for its prediction type. Its heads hold only for that architecture.
  const int64_t sidecar_context = sidecar_integer(sources.sidecar, "context_dim").value_or(spec.context_width);
  const bool sidecar_fits = sidecar_context == spec.context_width;
  if (!sidecar_fits && family_with_context(spec.context_width)) {
    verdict.refuse(
        "{} is for a model with a context of width {}, but that of {} is {}. Remove it, or use the right one.",
        sources.sidecar.file(), sidecar_context, sources.unet_path, spec.context_width);
  }
  const Config sidecar = sidecar_fits ? sources.sidecar : Config();

  std::vector<int64_t> widths;
  const auto decide_level = [&](UNetLevel& layers, size_t level) {
    for (UNetLayer& layer : layers) {
      widths.push_back(layer.width);
      if (layer.depth == 0) continue;
      const Fact<int64_t> heads = decide_heads(layer.width, level, family, config, sidecar);
      check_divides(heads.value, "heads", layer.width, heads.reason, unet, verdict);
      layer.heads = heads.value;
      spec.heads_reason = heads.reason;
    }
  };
  const size_t last = spec.down.size() - 1;
  for (size_t level = 0; level <= last; ++level) {
    decide_level(spec.down[level], level);
    if (!spec.up.empty()) decide_level(spec.up[last - level], level);
  }
  decide_level(spec.middle, last);
  spec.norm_groups = decide_groups(unet, widths, verdict);
  spec.norm_epsilon = static_cast<float>(config.real("norm_eps", 1).value_or(spec.norm_epsilon));
}

void decide_vae(VaeSpec& spec, Family family, const Sources& sources, const Part& vae, Verdict& verdict) {
  vae.config.require({{"_class_name", "AutoencoderKL"},
                      {"act_fn", "silu"},
                      {"shift_factor", "0"},
                      {"latents_mean", ""},
                      {"latents_std", ""}},
                     verdict);
  std::vector<int64_t> widths;
  for (const std::vector<int64_t>& level : spec.up) widths.insert(widths.end(), level.begin(), level.end());
  spec.norm_groups = decide_groups(vae, widths, verdict);

  // SD 1's VAE and SDXL's have the same shapes, so without a config the scale goes by the denoiser.
  spec.latent_scale = {is_xl(family) ? 0.13025 : 0.18215};
  for (const auto& [config, key] : {std::pair{&vae.config, "scaling_factor"},
                                    {&sources.vae.config, "scaling_factor"},
                                    {&sources.sidecar, "model.params.scale_factor"}}) {
    if (config->text("_class_name") == "AutoencoderTiny") continue;  // Its scale is not that of a VAE in its place.
    if (const auto scale = config->real(key, 1000)) {
      spec.latent_scale = {*scale, config->reason()};
      break;
    }
  }
}

void check_vae_encoder(const VaeSpec& spec, const Part& vae, Verdict& verdict) {
  const auto& [groups, reason] = spec.norm_groups;
  for (const std::vector<int64_t>& level : spec.down) {
    for (const int64_t width : level) check_divides(groups, "norm groups", width, reason, vae, verdict);
  }
}

}  // namespace sfumato::checkpoint
