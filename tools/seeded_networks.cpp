#include "seeded_networks.h"

#include <fmt/core.h>

#include <algorithm>

#include "seeded_model.h"
#include "seeded_module.h"

namespace sfumato::seeded {
namespace {

using fmt::format;

/// With no norms, a last layer at full strength would give only black and white.
void last_conv(const Module& conv, int64_t width, float gain) {
  conv.matrix({3, width, 3, 3}).deviation *= gain;
  conv.bias(3, 0.5F);
}

/// Its single file is the original's decoder, which counts one more layer at the start.
Network tiny_vae(std::string name, int64_t width) {
  Network network{std::move(name), {}, "diffusion_pytorch_model.safetensors"};
  const Module root{&network.weights, "taesd"};
  const char* half = "encoder";
  int64_t next = 0;
  const auto layer = [&] {
    ++next;
    return root(format("{}.layers.{}", half, next - 1), std::to_string(next));
  };
  const auto blocks = [&](int64_t count) {
    for (int64_t index = 0; index < count; ++index) {
      const Module block = layer();
      for (const char* conv : {"conv.0", "conv.2", "conv.4"}) block(conv).conv(width, width);
    }
  };

  layer().conv(3, width);
  blocks(1);
  for (int level = 0; level < 3; ++level) {
    layer().matrix({width, width, 3, 3});
    blocks(3);
  }
  layer().conv(width, 4);
  for (Weight& weight : network.weights) weight.original_name.clear();

  half = "decoder";
  next = 0;
  layer().conv(4, width);
  ++next;
  for (const int64_t count : {3, 3, 3}) {
    blocks(count);
    ++next;
    layer().matrix({width, width, 3, 3});
  }
  blocks(1);
  last_conv(layer(), width, 0.3F);
  network.configs["config.json"] =
      format(R"({{"_class_name": "AutoencoderTiny", "encoder_block_out_channels": [{0}, {0}, {0}, {0}], )"
             R"("decoder_block_out_channels": [{0}, {0}, {0}, {0}], "scaling_factor": 1.0}})",
             width);
  return network;
}

/// Its single file has the first release's names, and its folder Real-ESRGAN's.
Network esrgan(std::string name, int64_t width, int64_t blocks, int64_t cell, int64_t doublings) {
  constexpr int64_t kGrowth = 32;
  Network network{std::move(name), {}, "model.safetensors"};
  const Module root{&network.weights, "esrgan", "", "model."};
  root("conv_first", "0").conv(3 * cell * cell, width);
  for (int64_t block = 0; block < blocks; ++block) {
    for (const int64_t dense : {1, 2, 3}) {
      const Module module = root(format("body.{}.rdb{}", block, dense), format("1.sub.{}.RDB{}", block, dense));
      for (const int64_t layer : {1, 2, 3, 4, 5}) {
        module(format("conv{}", layer), format("conv{}.0", layer))
            .conv(width + (layer - 1) * kGrowth, layer < 5 ? kGrowth : width);
      }
    }
  }
  root("conv_body", format("1.sub.{}", blocks)).conv(width, width);
  for (int64_t up = 1; up <= doublings; ++up) root(format("conv_up{}", up), std::to_string(3 * up)).conv(width, width);
  root("conv_hr", std::to_string(3 * doublings + 2)).conv(width, width);
  last_conv(root("conv_last", std::to_string(3 * doublings + 4)), width, 0.5F);
  return network;
}

struct Vision {
  TextArchitecture transformer;
  int64_t scaled_side, side, patch, embedding;
};

void vision_model(const Module& model, const Vision& vision) {
  const auto& [width, layers, heads, hidden, open_clip] = vision.transformer;
  const int64_t across = vision.side / vision.patch;
  model("embeddings").tensor("class_embedding", "class_embedding", {width}, 0, 1);
  model("embeddings.patch_embedding").matrix({width, 3, vision.patch, vision.patch});
  model("embeddings.position_embedding").tensor("weight", "weight", {1 + across * across, width}, 0, 1);
  model("pre_layrnorm").norm(width);
  for (int64_t index = 0; index < layers; ++index)
    clip_layer(model(format("encoder.layers.{}", index)), vision.transformer);
  model("post_layernorm").norm(width);
}

std::string tower_config(const TextArchitecture& tower, const std::string& more = "") {
  return format(R"({{"hidden_size": {}, "num_hidden_layers": {}, "num_attention_heads": {}, "intermediate_size": {}, )"
                R"({}"hidden_act": "{}"}})",
                tower.width, tower.layers, tower.heads, tower.hidden, more, tower.open_clip ? "gelu" : "quick_gelu");
}

std::string vision_config(const Vision& vision) {
  return tower_config(vision.transformer, format(R"("image_size": {}, "patch_size": {}, )", vision.side, vision.patch));
}

std::string preprocessor_config(const Vision& vision) {
  return format(R"({{"size": {}, "crop_size": {}, "resample": 3}})", vision.scaled_side, vision.side);
}

/// Its folder has the names that transformers used before its fifth version, as the published one does.
Network safety_checker(std::string name, const Vision& vision, float threshold) {
  Network network{std::move(name), {}, "safety_checker/model.safetensors"};
  const Module root{&network.weights, "safety_checker"};
  vision_model(root("vision_model.vision_model", "vision_model"), vision);
  root("visual_projection").matrix({vision.embedding, vision.transformer.width});
  for (const auto& [list, count] :
       {std::pair<std::string, int64_t>{"concept_embeds", 17}, {"special_care_embeds", 3}}) {
    root.tensor(list, list, {count, vision.embedding}, 0, 1);
    root.tensor(list + "_weights", list + "_weights", {count}, threshold, 0.01F);
  }

  network.configs["safety_checker/config.json"] =
      format(R"({{"model_type": "clip", "projection_dim": {}, "vision_config": {}}})", vision.embedding,
             vision_config(vision));
  network.configs["feature_extractor/preprocessor_config.json"] = preprocessor_config(vision);
  return network;
}

/// transformers' CLIPModel. Its text transformer differs from the other in every setting.
Network clip(std::string name, const Vision& vision) {
  constexpr TextArchitecture kText{16, 3, 2, 48, true};
  Network network{std::move(name), {}, "model.safetensors"};
  const Module root{&network.weights, "clip"};
  const Module text = root("text_model");
  text("embeddings.token_embedding").matrix({49408, kText.width});
  text("embeddings.position_embedding").matrix({77, kText.width});
  TextArchitecture unstacked = kText;
  unstacked.open_clip = false;
  for (int64_t index = 0; index < kText.layers; ++index)
    clip_layer(text(format("encoder.layers.{}", index)), unstacked);
  text("final_layer_norm").norm(kText.width);
  root("text_projection").matrix({vision.embedding, kText.width});
  vision_model(root("vision_model"), vision);
  root("visual_projection").matrix({vision.embedding, vision.transformer.width});
  root.tensor("logit_scale", "logit_scale", {}, 4.6F, 0.01F);

  network.configs["config.json"] =
      format(R"({{"model_type": "clip", "projection_dim": {}, "text_config": {}, "vision_config": {}}})",
             vision.embedding, tower_config(kText), vision_config(vision));
  network.configs["preprocessor_config.json"] = preprocessor_config(vision);
  return network;
}

const std::vector<Network>& networks() {
  // The small one's square is no whole number of patches, and less than the scaled picture.
  constexpr Vision kSmall{{32, 2, 4, 64, false}, 33, 30, 7, 24};
  static const std::vector<Network> all{
      tiny_vae("small-taesd", 16),
      esrgan("small-esrgan-x1", 16, 1, 4, 2),
      esrgan("small-esrgan-x2", 16, 1, 2, 2),
      esrgan("small-esrgan-x4", 16, 2, 1, 2),
      esrgan("small-esrgan-plain-x1", 16, 1, 1, 0),
      esrgan("small-esrgan-plain-x2", 16, 1, 1, 1),
      safety_checker("small-safety-checker", kSmall, 2),
      safety_checker("small-safety-checker-strict", kSmall, -2),
      clip("small-clip", kSmall),
      tiny_vae("taesd", 64),
      esrgan("esrgan-x4", 64, 23, 1, 2),
      safety_checker("safety-checker", {{1024, 24, 16, 4096, false}, 224, 224, 14, 768}, 2),
  };
  return all;
}

}  // namespace

const Network* find_network(std::string_view name) {
  const auto found = std::ranges::find(networks(), name, &Network::name);
  return found == networks().end() ? nullptr : &*found;
}

std::vector<std::string> network_names() {
  std::vector<std::string> names;
  for (const Network& network : networks()) names.push_back(network.name);
  return names;
}

}  // namespace sfumato::seeded
