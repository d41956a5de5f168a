#include "checkpoint/naming.h"

#include <fmt/core.h>

#include <array>
#include <initializer_list>

namespace sfumato::checkpoint {
namespace {

using fmt::format;
using formats::StoredTensors;
using Form = Alias::Form;
using Renames = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// Builds a Naming while looking at which tensors there are.
struct Speller {
  const StoredTensors& tensors;
  Naming naming;

  bool has_module(std::string_view stored) const {
    return has_prefix(tensors, format("{}{}.", naming.prefix(), stored));
  }
  bool has_tensor(std::string_view stored) const { return tensors.contains(format("{}{}", naming.prefix(), stored)); }

  void rename(Renames renames) {
    for (const auto& [canonical, stored] : renames) naming.rename(std::string(canonical), std::string(stored));
  }
  void rename(const std::string& canonical, const std::string& stored, Renames children) {
    naming.rename(canonical, stored);
    for (const auto& [child, stored_child] : children) {
      naming.rename(format("{}.{}", canonical, child), format("{}.{}", stored, stored_child));
    }
  }
};

void spell_original_resnet(Speller& speller, const std::string& canonical, const std::string& stored) {
  speller.rename(canonical, stored,
                 {{"norm1", "in_layers.0"},
                  {"conv1", "in_layers.2"},
                  {"time_emb_proj", "emb_layers.1"},
                  {"norm2", "out_layers.0"},
                  {"conv2", "out_layers.3"},
                  {"conv_shortcut", "skip_connection"}});
}

/// The original code numbers a path's blocks straight through, with gaps where a distilled model dropped some. Only
/// the resamplers show where a level ends.
void spell_original_path(Speller& speller, bool is_down) {
  int64_t level = 0;
  int64_t layer = 0;
  for (int64_t number = is_down ? 1 : 0; number < kMaxListLength; ++number) {
    const std::string block = format("{}_blocks.{}", is_down ? "input" : "output", number);
    if (!speller.has_module(block)) continue;
    const std::string canonical = format("{}_blocks.{}", is_down ? "down" : "up", level);
    std::string resampler;
    for (const char* child : {".0.op", ".1.conv", ".2.conv"}) {
      if (speller.has_module(block + child)) resampler = block + child;
    }
    if (!resampler.ends_with(".op")) {
      spell_original_resnet(speller, format("{}.resnets.{}", canonical, layer), block + ".0");
      // A converter that was written for SD 1.5 leaves diffusers' names on the transformers that it did not expect.
      const std::string transformer = format("{}.attentions.{}", canonical, layer);
      if (!resampler.ends_with(".1.conv") && !speller.has_module(transformer))
        speller.rename({{transformer, block + ".1"}});
      ++layer;
    }
    if (resampler.empty()) continue;
    speller.rename({{format("{}.{}samplers.0.conv", canonical, is_down ? "down" : "up"), resampler}});
    ++level;
    layer = 0;
  }
}

void spell_original_unet(Speller& speller) {
  speller.rename({{"time_embedding.linear_1", "time_embed.0"},
                  {"time_embedding.linear_2", "time_embed.2"},
                  {"add_embedding", "label_emb"},
                  {"add_embedding.linear_1", "label_emb.0.0"},
                  {"add_embedding.linear_2", "label_emb.0.2"},
                  {"conv_in", "input_blocks.0.0"},
                  {"mid_block.attentions.0", "middle_block.1"},
                  {"conv_norm_out", "out.0"},
                  {"conv_out", "out.2"}});
  spell_original_path(speller, true);
  spell_original_resnet(speller, "mid_block.resnets.0", "middle_block.0");
  spell_original_resnet(speller, "mid_block.resnets.1", "middle_block.2");
  spell_original_path(speller, false);
}

void spell_original_controlnet(Speller& speller) {
  spell_original_unet(speller);
  speller.rename({{"controlnet_mid_block", "middle_block_out.0"}});
  for (int64_t index = 0; index < kMaxListLength; ++index) {
    speller.rename({{format("controlnet_down_blocks.{}", index), format("zero_convs.{}.0", index)}});
  }
  // The hint's convolutions alternate with activations in one list.
  const auto hint = [](int64_t index) { return format("input_hint_block.{}", 2 * index); };
  int64_t last = kMaxListLength;
  while (last > 1 && !speller.has_module(hint(last))) --last;
  speller.rename({{"controlnet_cond_embedding.conv_in", hint(0)}, {"controlnet_cond_embedding.conv_out", hint(last)}});
  for (int64_t index = 1; index < last; ++index) {
    speller.rename({{format("controlnet_cond_embedding.blocks.{}", index - 1), hint(index)}});
  }
}

/// The encoder, whose way is "down", or the decoder, whose way is "up".
void spell_original_vae_half(Speller& speller, const std::string& half, const std::string& way) {
  const auto resnet = [&](const std::string& canonical, const std::string& stored) {
    const bool is_renamed = !speller.has_module(stored + ".conv_shortcut");
    speller.rename(canonical, stored, {{"conv_shortcut", is_renamed ? "nin_shortcut" : "conv_shortcut"}});
  };
  speller.rename(half, half, {{"conv_norm_out", "norm_out"}, {"mid_block.attentions.0", "mid.attn_1"}});
  resnet(half + ".mid_block.resnets.0", half + ".mid.block_1");
  resnet(half + ".mid_block.resnets.1", half + ".mid.block_2");

  const auto level = [&](int64_t number) { return format("{}.{}.{}", half, way, number); };
  int64_t last = kMaxListLength - 1;
  while (last > 0 && !speller.has_module(level(last))) --last;
  for (int64_t at = 0; at <= last; ++at) {
    // Levels are numbered from the largest image, which is against the order in which the decoder's run.
    const std::string stored = level(way == "up" ? last - at : at);
    const std::string canonical = format("{}.{}_blocks.{}", half, way, at);
    speller.rename(canonical, stored, {{"resnets", "block"}, {way + "samplers.0", way + "sample"}});
    for (int64_t index = 0; speller.has_module(format("{}.block.{}", stored, index)); ++index) {
      resnet(format("{}.resnets.{}", canonical, index), format("{}.block.{}", stored, index));
    }
  }
}

void spell_vae_half(Speller& speller, const std::string& half, const std::string& way) {
  const bool is_original = speller.has_module(format("{}.{}", half, way));
  if (is_original) spell_original_vae_half(speller, half, way);

  // Converters mix the three spellings of the attention, so each child is looked up on its own.
  constexpr std::array<std::array<const char*, 3>, 5> kChildren{{{"group_norm", "group_norm", "norm"},
                                                                 {"to_q", "query", "q"},
                                                                 {"to_k", "key", "k"},
                                                                 {"to_v", "value", "v"},
                                                                 {"to_out.0", "proj_attn", "proj_out"}}};
  const std::string canonical = half + ".mid_block.attentions.0.";
  const std::string stored = is_original ? half + ".mid.attn_1." : canonical;
  for (const auto& spellings : kChildren) {
    const char* used = is_original ? spellings.back() : spellings.front();
    for (const char* spelling : spellings) used = speller.has_module(stored + spelling) ? spelling : used;
    speller.rename({{canonical + spellings.front(), stored + used}});
  }
}

/// The query's, key's and value's projections of a layer are one, whose tensors' names start with `stacked`.
void spell_stacked_projections(Speller& speller, const std::string& layer, const std::string& stacked) {
  for (const auto& [role, form] :
       {std::pair{'q', Form::FirstThird}, {'k', Form::SecondThird}, {'v', Form::LastThird}}) {
    for (const char* leaf : {"weight", "bias"}) {
      speller.naming.rename(format("{}.self_attn.{}_proj.{}", layer, role, leaf), stacked + leaf, form);
    }
  }
}

/// stable-diffusion.cpp gives OpenCLIP's tensors transformers' names, but leaves their contents as they were.
void spell_renamed_open_clip(Speller& speller) {
  const bool is_stacked = speller.has_module("text_model.encoder.layers.0.self_attn.in_proj");
  for (int64_t index = 0; is_stacked && index < kMaxListLength; ++index) {
    const std::string layer = format("encoder.layers.{}", index);
    spell_stacked_projections(speller, layer, format("text_model.{}.self_attn.in_proj.", layer));
  }
  if (!speller.has_tensor("text_model.text_projection")) return;
  // Its older versions split the stacks, so there only the prefix tells of a checkpoint's OpenCLIP.
  const bool was_open_clip = is_stacked || speller.naming.prefix().starts_with("cond_stage_model.");
  speller.naming.rename("text_projection.weight", "text_model.text_projection",
                        was_open_clip ? Form::Transposed : Form::Whole);
}

void spell_open_clip(Speller& speller) {
  speller.rename({{"embeddings.token_embedding", "token_embedding"},
                  {"embeddings.position_embedding.weight", "positional_embedding"},
                  {"encoder.layers", "transformer.resblocks"},
                  {"final_layer_norm", "ln_final"}});
  for (int64_t index = 0; index < kMaxListLength; ++index) {
    const std::string canonical = format("encoder.layers.{}", index);
    const std::string stored = format("transformer.resblocks.{}", index);
    speller.rename(canonical, stored,
                   {{"layer_norm1", "ln_1"},
                    {"layer_norm2", "ln_2"},
                    {"self_attn", "attn"},
                    {"mlp.fc1", "mlp.c_fc"},
                    {"mlp.fc2", "mlp.c_proj"}});
    spell_stacked_projections(speller, canonical, stored + ".attn.in_proj_");
  }
}

std::optional<Naming> find_clip(const StoredTensors& tensors, std::initializer_list<const char*> owners) {
  for (const char* owner : owners) {
    for (const char* wrapper : {"transformer.", "model.", ""}) {
      Speller speller{tensors, Naming(format("{}{}", owner, wrapper))};
      // OpenCLIP's form, which some files keep among transformers' names.
      if (speller.has_tensor("text_projection") && !speller.has_tensor("text_projection.weight")) {
        speller.naming.rename("text_projection.weight", "text_projection", Form::Transposed);
      }
      if (speller.has_module("transformer.resblocks")) {
        spell_open_clip(speller);
      } else if (speller.has_module("text_model.encoder") || speller.has_module("encoder.layers")) {
        for (const std::string module : {"embeddings", "encoder", "final_layer_norm"}) {
          // A merge may leave position_ids under the other spelling.
          const std::string mark = module == "embeddings" ? "embeddings.token_embedding" : module;
          const bool is_bare = speller.has_module(mark) && !speller.has_module("text_model." + mark);
          if (!is_bare) speller.naming.rename(module, "text_model." + module);
        }
        spell_renamed_open_clip(speller);
      } else {
        continue;
      }
      return std::move(speller.naming);
    }
  }
  return std::nullopt;
}

}  // namespace

void Naming::rename(std::string canonical, std::string stored, Form form) {
  rules_[std::move(canonical)] = {std::move(stored), form};
}

Alias Naming::operator()(std::string_view canonical) const {
  for (size_t end = canonical.size(); end != std::string_view::npos && end > 0; end = canonical.rfind('.', end - 1)) {
    const auto rule = rules_.find(canonical.substr(0, end));
    if (rule != rules_.end())
      return {format("{}{}{}", prefix_, rule->second.name, canonical.substr(end)), rule->second.form};
  }
  return {format("{}{}", prefix_, canonical)};
}

std::optional<Naming> find_unet(const StoredTensors& tensors) {
  for (const char* prefix : {"model.diffusion_model.", "diffusion_model.", "unet.", ""}) {
    Speller speller{tensors, Naming(prefix)};
    // The way up tells it from a ControlNet, which copies the way down.
    if (speller.has_module("input_blocks") && speller.has_module("output_blocks")) {
      spell_original_unet(speller);
    } else if (!speller.has_module("down_blocks") || !speller.has_module("up_blocks")) {
      continue;
    }
    return std::move(speller.naming);
  }
  return std::nullopt;
}

std::optional<Naming> find_controlnet(const StoredTensors& tensors) {
  for (const char* prefix : {"control_model.", "controlnet.", ""}) {
    Speller speller{tensors, Naming(prefix)};
    if (speller.has_module("input_hint_block")) {
      spell_original_controlnet(speller);
    } else if (!speller.has_module("controlnet_cond_embedding")) {
      continue;
    }
    return std::move(speller.naming);
  }
  return std::nullopt;
}

std::optional<Naming> find_vae(const StoredTensors& tensors) {
  for (const char* prefix : {"first_stage_model.", "vae.", ""}) {
    Speller speller{tensors, Naming(prefix)};
    if (!speller.has_module("decoder.up") && !speller.has_module("decoder.up_blocks")) continue;
    spell_vae_half(speller, "encoder", "down");
    spell_vae_half(speller, "decoder", "up");
    return std::move(speller.naming);
  }
  return std::nullopt;
}

std::optional<Naming> find_text_encoder(const StoredTensors& tensors, int index) {
  // Those after "text_encoder" are stable-diffusion.cpp's.
  if (index == 0) {
    return find_clip(
        tensors, {"cond_stage_model.", "conditioner.embedders.0.", "text_encoder.", "te.", "text_encoders.clip_l."});
  }
  return find_clip(tensors, {"conditioner.embedders.1.", "text_encoder_2.", "cond_stage_model.1.", "te.1.",
                             "text_encoders.clip_g."});
}

std::optional<Naming> find_bare_text_encoder(const StoredTensors& tensors) { return find_clip(tensors, {""}); }

}  // namespace sfumato::checkpoint
