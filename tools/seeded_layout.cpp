#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "seeded_module.h"

namespace sfumato::seeded {
namespace {

using fmt::format;
using Storage = Weight::Storage;

constexpr int64_t kLatentChannels = 4;

void text_encoder(std::vector<Weight>& weights, const Architecture& model, size_t index) {
  const TextArchitecture& text = model.texts[index];
  const std::string owner = model.is_xl() ? format("conditioner.embedders.{}", index) : "cond_stage_model";
  const Module root{&weights, "text_encoder" + model.text_suffix(index), "",
                    owner + (text.open_clip ? ".model." : ".transformer.text_model.")};
  const auto pick = [&](const std::string& name, const std::string& open_clip) {
    return root("text_model." + name, text.open_clip ? open_clip : name);
  };
  pick("embeddings.token_embedding", "token_embedding").matrix({49408, text.width});
  Weight& positions = pick("embeddings.position_embedding", "").matrix({77, text.width});
  if (text.open_clip) positions.original_name = root.original + "positional_embedding";
  pick("final_layer_norm", "ln_final").norm(text.width);
  size_t last_layer = 0;
  for (int64_t layer = 0; layer < text.layers; ++layer) {
    last_layer = weights.size();
    clip_layer(pick(format("encoder.layers.{}", layer), format("transformer.resblocks.{}", layer)), text);
  }
  if (!text.open_clip) return;
  Weight& projection = root("text_projection").matrix({text.width, text.width});
  projection.original_name = root.original + "text_projection";
  projection.storage = Storage::Transposed;
  // SD 2 uses neither the last layer nor the projection, and its folders leave them out.
  for (size_t i = last_layer; i < weights.size(); ++i) weights[i].in_folder = model.family != Family::Sd2;
  root.tensor("logit_scale", "logit_scale", {}, 4.6F, 0.01F).in_folder = false;
}

void unet_resnet(const Module& block, int64_t in, int64_t out, int64_t time_width) {
  block("norm1", "in_layers.0").norm(in);
  block("conv1", "in_layers.2").conv(in, out);
  block("time_emb_proj", "emb_layers.1").linear(time_width, out);
  block("norm2", "out_layers.0").norm(out);
  block("conv2", "out_layers.3").conv(out, out);
  if (in != out) block("conv_shortcut", "skip_connection").conv(in, out, 1);
}

void transformer(const Module& outer, const Architecture& model, int64_t width, int64_t depth) {
  if (depth == 0) return;
  outer("norm").norm(width);
  for (const char* name : {"proj_in", "proj_out"}) {
    outer(name).matrix(model.family == Family::Sd1 ? Dims{width, width, 1, 1} : Dims{width, width});
    outer(name).bias(width);
  }
  for (int64_t index = 0; index < depth; ++index) {
    const Module block = outer(format("transformer_blocks.{}", index));
    for (const char* name : {"norm1", "norm2", "norm3"}) block(name).norm(width);
    for (const auto& [name, source] : {std::pair{"attn1", width}, {"attn2", model.context_width()}}) {
      block(name)("to_q").matrix({width, width});
      block(name)("to_k").matrix({width, source});
      block(name)("to_v").matrix({width, source});
      block(name)("to_out.0").linear(width, width);
    }
    block("ff.net.0.proj").linear(width, 8 * width);
    block("ff.net.2").linear(4 * width, width);
  }
}

class UNetLayout {
 public:
  UNetLayout(Module root, const Architecture& model)
      : root_(std::move(root)), model_(model), width_(model.levels[0].width), time_width_(4 * width_) {}

  void unet() {
    embeddings();
    way_down(model_.inpaints ? 2 * kLatentChannels + 1 : kLatentChannels);
    middle();
    way_up();
    root_("conv_norm_out", "out.0").norm(width_);
    // Like a trained v-prediction model, it answers a positive, flat latent with a negative number: the probe's sign.
    root_("conv_out", "out.2").conv(width_, kLatentChannels, 3, model_.predicts_v ? -1.25F : 0);
  }

  void controlnet() {
    embeddings();
    hint();
    way_down(kLatentChannels);
    middle();
    for (size_t at = 0; at < skips_.size(); ++at) {
      root_(format("controlnet_down_blocks.{}", at), format("zero_convs.{}.0", at)).conv(skips_[at], skips_[at], 1);
    }
    root_("controlnet_mid_block", "middle_block_out.0").conv(width_, width_, 1);
  }

 private:
  void embeddings() {
    root_("time_embedding.linear_1", "time_embed.0").linear(width_, time_width_);
    root_("time_embedding.linear_2", "time_embed.2").linear(time_width_, time_width_);
    if (model_.guidance_features > 0) root_("time_embedding.cond_proj").matrix({width_, model_.guidance_features});
    if (!model_.is_xl()) return;
    root_("add_embedding.linear_1", "label_emb.0.0").linear(model_.added_width(), time_width_);
    root_("add_embedding.linear_2", "label_emb.0.2").linear(time_width_, time_width_);
  }

  void hint() {
    constexpr float kGain = 1.7F;  // With no norms among these layers, it makes up for what each SiLU takes.
    int64_t in = 3;
    int64_t number = 0;
    const auto conv = [&](const std::string& name, int64_t out) {
      const Module layer = root_("controlnet_cond_embedding." + name, format("input_hint_block.{}", 2 * number++));
      layer.matrix({out, in, 3, 3}).deviation *= kGain;
      layer.bias(out);
      in = out;
    };
    conv("conv_in", model_.hint_widths[0]);
    for (size_t at = 1; at < model_.hint_widths.size(); ++at) {
      conv(format("blocks.{}", 2 * at - 2), in);
      conv(format("blocks.{}", 2 * at - 1), model_.hint_widths[at]);
    }
    conv("conv_out", width_);
  }

  void way_down(int64_t in_channels) {
    root_("conv_in", "input_blocks.0.0").conv(in_channels, width_);
    skips_.push_back(width_);
    for (size_t at = 0; at < model_.levels.size(); ++at) {
      const Level& level = model_.levels[at];
      const std::string name = format("down_blocks.{}", at);
      // There is a skip connection for each input block.
      const size_t first = model_.converted_as_sd15 ? 3 * at + 1 : skips_.size();
      for (int64_t index = 0; index < level.layers; ++index) {
        layer(name, index, format("input_blocks.{}", first + index), width_, level);
        skips_.push_back(width_);
      }
      if (at + 1 == model_.levels.size()) break;
      const size_t block = model_.converted_as_sd15 ? first + 2 : skips_.size();
      root_(name + ".downsamplers.0.conv", format("input_blocks.{}.0.op", block)).conv(width_, width_);
      skips_.push_back(width_);
    }
  }

  void middle() {
    if (model_.middle == Middle::None) return;
    const bool is_whole = model_.middle == Middle::Whole;
    layer("mid_block", 0, "middle_block", width_, {.width = width_, .depth = is_whole ? model_.middle_depth() : 0});
    if (is_whole) unet_resnet(root_("mid_block.resnets.1", "middle_block.2"), width_, width_, time_width_);
  }

  void way_up() {
    const bool as_sd15 = model_.converted_as_sd15;
    for (size_t at = 0, first = 0; at < model_.levels.size(); ++at) {
      Level level = model_.levels[model_.levels.size() - 1 - at];
      const std::string name = format("up_blocks.{}", at);
      // SD 1.5 has no transformers on this level, so the script has no names for them.
      const bool keeps_names = as_sd15 && at == 0;
      for (int64_t index = 0; index <= level.layers; ++index) {
        if (!model_.up_depths.empty()) level.depth = model_.up_depths[at][index];
        layer(name, index, format("output_blocks.{}", first + index), width_ + skips_.back(), level, keeps_names);
        skips_.pop_back();
      }
      if (skips_.empty()) break;
      first += as_sd15 ? 3 : level.layers + 1;
      const std::string original = format("output_blocks.{}.{}", first - 1, level.depth == 0 || keeps_names ? 1 : 2);
      root_(name + ".upsamplers.0", original)("conv").conv(width_, width_);
    }
  }

  void layer(const std::string& name, int64_t index, const std::string& original, int64_t in, const Level& level,
             bool transformer_keeps_name = false) {
    width_ = level.width;
    unet_resnet(root_(format("{}.resnets.{}", name, index), original + ".0"), in, width_, time_width_);
    const std::string attention = format("{}.attentions.{}", name, index);
    transformer(root_(attention, transformer_keeps_name ? attention : original + ".1"), model_, width_, level.depth);
  }

  Module root_;
  const Architecture& model_;
  int64_t width_;  // Of the image so far.
  int64_t time_width_;
  std::vector<int64_t> skips_;
};

void vae_resnet(const Module& block, int64_t in, int64_t out) {
  block("norm1").norm(in);
  block("conv1").conv(in, out);
  block("norm2").norm(out);
  block("conv2").conv(out, out);
  if (in != out) block("conv_shortcut", "nin_shortcut").conv(in, out, 1);
}

void vae_middle(const Module& middle, int64_t width) {
  vae_resnet(middle("resnets.0", "block_1"), width, width);
  const Module attention = middle("attentions.0", "attn_1");
  attention("group_norm", "norm").norm(width);
  for (const auto& [name, original] :
       {std::pair{"to_q", "q"}, {"to_k", "k"}, {"to_v", "v"}, {"to_out.0", "proj_out"}}) {
    attention(name, original).linear(width, width, Storage::AsFilter);
  }
  vae_resnet(middle("resnets.1", "block_2"), width, width);
}

void vae(const Module& root, const Architecture& model) {
  const size_t levels = model.vae_widths.size();
  int64_t width = model.vae_widths.front();
  const auto resnets = [&](const Module& level, int64_t count, int64_t out) {
    for (int64_t index = 0; index < count; ++index) {
      vae_resnet(level(format("resnets.{}", index), format("block.{}", index)), width, out);
      width = out;
    }
  };

  const Module encoder = root("encoder");
  encoder("conv_in").conv(3, width);
  for (size_t at = 0; at < levels; ++at) {
    const Module level = encoder(format("down_blocks.{}", at), format("down.{}", at));
    resnets(level, model.vae_layers, model.vae_widths[at]);
    if (at + 1 < levels) level("downsamplers.0.conv", "downsample.conv").conv(width, width);
  }
  vae_middle(encoder("mid_block", "mid"), width);
  encoder("conv_norm_out", "norm_out").norm(width);
  encoder("conv_out").conv(width, 2 * kLatentChannels);
  root("quant_conv").conv(2 * kLatentChannels, 2 * kLatentChannels, 1);

  const Module decoder = root("decoder");
  root("post_quant_conv").conv(kLatentChannels, kLatentChannels, 1);
  decoder("conv_in").conv(kLatentChannels, width);
  vae_middle(decoder("mid_block", "mid"), width);
  for (size_t at = 0; at < levels; ++at) {
    const Module level = decoder(format("up_blocks.{}", at), format("up.{}", levels - 1 - at));
    resnets(level, model.vae_layers + 1, model.vae_widths[levels - 1 - at]);
    if (at + 1 < levels) level("upsamplers.0.conv", "upsample.conv").conv(width, width);
  }
  decoder("conv_norm_out", "norm_out").norm(width);
  decoder("conv_out").conv(width, 3);
}

}  // namespace

void clip_layer(const Module& layer, const TextArchitecture& text) {
  const auto pick = [&](const char* name, const char* open_clip) {
    return layer(name, text.open_clip ? open_clip : name);
  };
  const int64_t width = text.width;
  const auto stack = [&](Weight& weight, const char* leaf) {
    if (!text.open_clip) return;
    weight.original_name = layer.original + "attn.in_proj_" + leaf;
    weight.storage = Storage::Stacked;
  };
  for (const char role : {'q', 'k', 'v'})
    stack(layer(format("self_attn.{}_proj", role)).matrix({width, width}), "weight");
  for (const char role : {'q', 'k', 'v'}) stack(layer(format("self_attn.{}_proj", role)).bias(width), "bias");
  pick("self_attn.out_proj", "attn.out_proj").linear(width, width);
  pick("layer_norm1", "ln_1").norm(width);
  pick("layer_norm2", "ln_2").norm(width);
  pick("mlp.fc1", "mlp.c_fc").linear(width, text.hidden);
  pick("mlp.fc2", "mlp.c_proj").linear(text.hidden, width);
}

std::vector<Weight> weights_of(const Architecture& architecture) {
  std::vector<Weight> weights;
  if (architecture.is_controlnet()) {
    UNetLayout({&weights, "controlnet", "", "control_model."}, architecture).controlnet();
    return weights;
  }
  for (size_t index = 0; index < architecture.texts.size(); ++index) text_encoder(weights, architecture, index);
  vae({&weights, "vae", "", "first_stage_model."}, architecture);
  UNetLayout({&weights, "unet", "", "model.diffusion_model."}, architecture).unet();
  return weights;
}

}  // namespace sfumato::seeded
