#include "checkpoint/architecture.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace sfumato::checkpoint {
namespace {

using fmt::format;

constexpr int64_t kRgb = 3;

int64_t resnet_width(const PartReader& reader, const std::string& block) {
  return reader.width({{block + ".conv1.bias"}, {block + ".norm2.weight"}, {block + ".conv2.bias"}});
}

/// Returns its width.
int64_t take_resnet(PartReader& reader, const std::string& block, int64_t in) {
  const int64_t out = resnet_width(reader, block);
  reader.take_norm(block + ".norm1", in);
  reader.take_conv(block + ".conv1", in, out);
  reader.take_norm(block + ".norm2", out);
  reader.take_conv(block + ".conv2", out, out);
  if (in != out) reader.take_linear(block + ".conv_shortcut", in, out);
  return out;
}

/// Two linear layers, of which the first gives `gates` numbers for each that the second takes.
void take_mlp(PartReader& reader, const std::string& first, const std::string& second, int64_t in, int64_t out,
              int64_t gates = 1) {
  const int64_t hidden =
      reader.width({{first + ".weight", 0, gates}, {first + ".bias", 0, gates}, {second + ".weight", 1}});
  reader.take_linear(first, in, gates * hidden);
  reader.take_linear(second, hidden, out);
}

class UNetReader {
 public:
  explicit UNetReader(PartReader& reader) : reader_(reader) {}

  UNetSpec unet() && {
    read_down_to_middle();
    const int64_t levels = std::ssize(spec_.down);
    for (int64_t level = 0; level < levels; ++level) {
      read_up(format("up_blocks.{}", level), std::ssize(spec_.down[levels - 1 - level]) + 1);
    }
    spec_.out_channels = reader_.width({{"conv_out.bias"}, {"conv_out.weight"}, {"conv_in.weight", 1}});
    reader_.take_norm("conv_norm_out", width_);
    reader_.take_conv("conv_out", width_, spec_.out_channels);
    reader_.refuse_leftovers("");
    return std::move(spec_);
  }

  ControlNetSpec controlnet() && {
    allows_hollow_transformers_ = true;
    read_down_to_middle();
    for (size_t at = 0; at < skips_.size(); ++at) {
      reader_.take_linear(format("controlnet_down_blocks.{}", at), skips_[at], skips_[at]);
    }
    reader_.take_linear("controlnet_mid_block", width_, width_);
    const int64_t halvings = read_hint("controlnet_cond_embedding");
    reader_.refuse_leftovers("");
    return {reader_.name(), std::move(spec_), halvings};
  }

 private:
  void read_down_to_middle() {
    read_embeddings();
    width_ = resnet_width(reader_, "down_blocks.0.resnets.0");
    spec_.in_channels = reader_.width({{"conv_in.weight", 1}});
    reader_.take_conv("conv_in", spec_.in_channels, width_);
    skips_.push_back(width_);

    const int64_t levels = std::max<int64_t>(reader_.count("down_blocks", ".resnets.0"), 1);
    for (int64_t level = 0; level < levels; ++level) read_down(format("down_blocks.{}", level), level + 1 == levels);
    read_middle();
  }

  /// Returns how many times it halves the hint.
  int64_t read_hint(const std::string& net) {
    int64_t in = kRgb;
    const auto conv = [&](const std::string& module) {
      const int64_t out = reader_.width({{module + ".bias"}, {module + ".weight"}});
      reader_.take_conv(module, std::exchange(in, out), out);
    };
    conv(net + ".conv_in");
    const int64_t halvings = ceil_div(reader_.count(net + ".blocks"), 2);
    for (int64_t index = 0; index < 2 * halvings; ++index) conv(format("{}.blocks.{}", net, index));
    reader_.take_conv(net + ".conv_out", in, skips_.front());
    return halvings;
  }

  void read_embeddings() {
    time_width_ = reader_.width({{"time_embedding.linear_2.bias"},
                                 {"time_embedding.linear_2.weight"},
                                 {"down_blocks.0.resnets.0.time_emb_proj.weight", 1}});
    const auto embedding = [&](const std::string& module) {
      const int64_t features = reader_.width({{module + ".linear_1.weight", 1}});
      take_mlp(reader_, module + ".linear_1", module + ".linear_2", features, time_width_);
      return features;
    };
    spec_.time_features = embedding("time_embedding");
    if (reader_.has("add_embedding")) spec_.size_features = embedding("add_embedding");
    if (reader_.has("time_embedding.cond_proj")) {
      spec_.guidance_features = reader_.width({{"time_embedding.cond_proj.weight", 1}});
      reader_.take_matrix("time_embedding.cond_proj", spec_.guidance_features, spec_.time_features);
    }
  }

  void read_down(const std::string& level, bool is_last) {
    UNetLevel& layers = spec_.down.emplace_back();
    const int64_t count = std::max<int64_t>(reader_.count(level + ".resnets"), 1);
    for (int64_t index = 0; index < count; ++index) {
      layers.push_back(read_layer(level, index, width_, reader_.count(level + ".attentions") > 0));
      skips_.push_back(width_);
    }
    if (is_last) return;
    reader_.take_conv(level + ".downsamplers.0.conv", width_, width_);
    skips_.push_back(width_);
  }

  /// Distilled models drop its attention, or all of it.
  void read_middle() {
    const bool attends = reader_.has("mid_block.attentions.0");
    const int64_t count = attends ? 2 : reader_.count("mid_block.resnets");
    for (int64_t index = 0; index < count; ++index) {
      spec_.middle.push_back(read_layer("mid_block", index, width_, attends && index == 0));
    }
  }

  void read_up(const std::string& level, int64_t count) {
    UNetLevel& layers = spec_.up.emplace_back();
    for (int64_t index = 0; index < count; ++index) {
      layers.push_back(read_layer(level, index, width_ + skips_.back(), reader_.count(level + ".attentions") > 0));
      skips_.pop_back();
    }
    if (!skips_.empty()) reader_.take_conv(level + ".upsamplers.0.conv", width_, width_);
  }

  UNetLayer read_layer(const std::string& level, int64_t index, int64_t in, bool attends) {
    const std::string resnet = format("{}.resnets.{}", level, index);
    width_ = take_resnet(reader_, resnet, in);
    reader_.take_linear(resnet + ".time_emb_proj", time_width_, width_);
    const int64_t depth = attends ? read_transformer(format("{}.attentions.{}", level, index)) : 0;
    return {.width = width_, .depth = depth, .has_hollow_transformer = attends && depth == 0};
  }

  /// Returns its depth.
  int64_t read_transformer(const std::string& module) {
    reader_.take_norm(module + ".norm", width_);
    reader_.take_linear(module + ".proj_in", width_, width_);
    const int64_t depth =
        std::max<int64_t>(reader_.count(module + ".transformer_blocks"), allows_hollow_transformers_ ? 0 : 1);
    for (int64_t index = 0; index < depth; ++index) {
      const std::string block = format("{}.transformer_blocks.{}", module, index);
      if (spec_.context_width == 0) {
        spec_.context_width = reader_.width({{block + ".attn2.to_k.weight", 1},
                                             {block + ".attn2.to_v.weight", 1},
                                             {"mid_block.attentions.0.transformer_blocks.0.attn2.to_k.weight", 1}});
      }
      for (const char* norm : {".norm1", ".norm2", ".norm3"}) reader_.take_norm(block + norm, width_);
      take_attention(block + ".attn1", width_);
      take_attention(block + ".attn2", spec_.context_width);
      take_mlp(reader_, block + ".ff.net.0.proj", block + ".ff.net.2", width_, width_, 2);
    }
    reader_.take_linear(module + ".proj_out", width_, width_);
    return depth;
  }

  void take_attention(const std::string& module, int64_t source_width) {
    reader_.take_matrix(module + ".to_q", width_, width_);
    reader_.take_matrix(module + ".to_k", source_width, width_);
    reader_.take_matrix(module + ".to_v", source_width, width_);
    reader_.take_linear(module + ".to_out.0", width_, width_);
  }

  PartReader& reader_;
  bool allows_hollow_transformers_ = false;
  UNetSpec spec_;
  int64_t time_width_ = 0;
  int64_t width_ = 0;  // Of the image so far.
  std::vector<int64_t> skips_;
};

/// Returns its width.
int64_t take_vae_middle(PartReader& reader, const std::string& block, int64_t in) {
  const int64_t width = take_resnet(reader, block + ".resnets.0", in);
  reader.take_norm(block + ".attentions.0.group_norm", width);
  for (const char* projection : {"to_q", "to_k", "to_v", "to_out.0"}) {
    reader.take_linear(format("{}.attentions.0.{}", block, projection), width, width);
  }
  return take_resnet(reader, block + ".resnets.1", width);
}

/// Returns the width of each residual block, level by level.
std::vector<std::vector<int64_t>> take_vae_levels(PartReader& reader, std::string_view list, std::string_view resampler,
                                                  size_t count, int64_t width) {
  std::vector<std::vector<int64_t>> levels(count);
  for (size_t at = 0; at < count; ++at) {
    const std::string level = format("{}.{}", list, at);
    levels[at].resize(std::max<int64_t>(reader.count(level + ".resnets"), 1));
    for (size_t index = 0; index < levels[at].size(); ++index) {
      levels[at][index] = width = take_resnet(reader, format("{}.resnets.{}", level, index), width);
    }
    if (at + 1 < count) reader.take_conv(format("{}.{}.0.conv", level, resampler), width, width);
  }
  return levels;
}

}  // namespace

UNetSpec read_unet(PartReader& reader) { return UNetReader(reader).unet(); }

ControlNetSpec read_controlnet(PartReader& reader) { return UNetReader(reader).controlnet(); }

int64_t latent_channels(const PartReader& vae) {
  return vae.width({{"decoder.conv_in.weight", 1}, {"post_quant_conv.weight"}, {"post_quant_conv.bias"}});
}

VaeSpec read_vae(PartReader& reader) {
  VaeSpec spec{.latent_channels = latent_channels(reader)};
  int64_t width = resnet_width(reader, "decoder.up_blocks.0.resnets.0");
  reader.take_linear("post_quant_conv", spec.latent_channels, spec.latent_channels);
  reader.take_conv("decoder.conv_in", spec.latent_channels, width);
  width = take_vae_middle(reader, "decoder.mid_block", width);

  constexpr int64_t kMaxLevels = 7;  // 64 pixels to a latent cell. Any more are left over.
  const int64_t levels = std::clamp<int64_t>(reader.count("decoder.up_blocks"), 1, kMaxLevels);
  spec.up = take_vae_levels(reader, "decoder.up_blocks", "upsamplers", levels, width);
  width = spec.up.back().back();
  reader.take_norm("decoder.conv_norm_out", width);
  reader.take_conv("decoder.conv_out", width, kRgb);
  reader.refuse_leftovers("decoder");
  return spec;
}

std::vector<std::vector<int64_t>> read_vae_encoder(PartReader& reader, const VaeSpec& spec) {
  const int64_t moments = 2 * spec.latent_channels;
  int64_t width = resnet_width(reader, "encoder.down_blocks.0.resnets.0");
  reader.take_conv("encoder.conv_in", kRgb, width);
  auto down = take_vae_levels(reader, "encoder.down_blocks", "downsamplers", spec.up.size(), width);
  width = take_vae_middle(reader, "encoder.mid_block", down.back().back());
  reader.take_norm("encoder.conv_norm_out", width);
  reader.take_conv("encoder.conv_out", width, moments);
  reader.take_linear("quant_conv", moments, moments);
  reader.refuse_leftovers("encoder");
  return down;
}

int64_t read_clip_layers(PartReader& reader, std::string_view list, int64_t width) {
  const int64_t layers = std::max<int64_t>(reader.count(list), 1);
  for (int64_t index = 0; index < layers; ++index) {
    const std::string layer = format("{}.{}", list, index);
    for (const char* norm : {".layer_norm1", ".layer_norm2"}) reader.take_norm(layer + norm, width);
    for (const char* role : {"q", "k", "v", "out"}) {
      reader.take_linear(format("{}.self_attn.{}_proj", layer, role), width, width);
    }
    take_mlp(reader, layer + ".mlp.fc1", layer + ".mlp.fc2", width, width);
  }
  reader.refuse_leftovers(list);
  return layers;
}

TextEncoderSpec read_text_encoder(PartReader& reader, bool is_pooled) {
  constexpr int64_t kVocabulary = 49408;
  const std::string tokens = "embeddings.token_embedding.weight";
  const std::string positions = "embeddings.position_embedding.weight";
  TextEncoderSpec spec{.name = reader.name()};
  spec.width = reader.width({{tokens, 1}, {positions, 1}, {"final_layer_norm.weight"}});

  // Training may have added words after CLIP's own.
  reader.take(tokens, {std::max(reader.width({{tokens}}), kVocabulary), spec.width});
  reader.take(positions, {spec.tokens, spec.width});
  spec.layers = read_clip_layers(reader, "encoder.layers", spec.width);
  reader.take_norm("final_layer_norm", spec.width);
  if (is_pooled) {
    spec.pooled_width = reader.width({{"text_projection.weight"}});
    reader.take_matrix("text_projection", spec.width, spec.pooled_width);
  }
  return spec;
}

}  // namespace sfumato::checkpoint
