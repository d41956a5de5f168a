#include "checkpoint/safety_checker.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "checkpoint/architecture.h"
#include "checkpoint/part_reader.h"

namespace sfumato::checkpoint {
namespace {

using fmt::format;

constexpr int64_t kColours = 3;
constexpr int64_t kMaxSide = 1024;

/// Returns the transformer's width.
int64_t read_vision_model(PartReader& reader, SafetyCheckerSpec& spec) {
  const std::string patches = "vision_model.embeddings.patch_embedding.weight";
  const std::string positions = "vision_model.embeddings.position_embedding.weight";
  const int64_t width = reader.width({{patches}, {positions, 1}, {"vision_model.post_layernorm.weight"}});
  spec.patch = std::max<int64_t>(reader.width({{patches, 2}}), 1);
  spec.side = spec.patch * std::llround(std::sqrt(std::max<int64_t>(reader.width({{positions}}) - 1, 1)));

  reader.take(patches, {width, kColours, spec.patch, spec.patch});
  reader.take("vision_model.embeddings.class_embedding", {width});
  reader.take(positions, {spec.tokens(), width});
  reader.take_norm("vision_model.pre_layrnorm", width);  // So it is spelt.
  spec.layers = read_clip_layers(reader, "vision_model.encoder.layers", width);
  reader.take_norm("vision_model.post_layernorm", width);
  return width;
}

void take_concepts(PartReader& reader, int64_t width) {
  const int64_t embedding =
      reader.width({{"visual_projection.weight"}, {"concept_embeds", 1}, {"special_care_embeds", 1}});
  reader.take_matrix("visual_projection", width, embedding);
  for (const std::string list : {"concept_embeds", "special_care_embeds"}) {
    const int64_t count = reader.width({{list}});
    reader.take(list, {count, embedding});
    reader.take(list + "_weights", {count});
  }
}

void decide_transformer(SafetyCheckerSpec& spec, int64_t width, const Part& part, Verdict& verdict) {
  constexpr int64_t kHeadWidth = 64;
  const Config& config = part.config;
  // Older files have both, and then the first counts.
  const auto key = [&](std::string_view setting) {
    const std::string older = format("vision_config_dict.{}", setting);
    return config.has(older) ? older : format("vision_config.{}", setting);
  };
  spec.heads = config.integer(key("num_attention_heads")).value_or(std::max<int64_t>(width / kHeadWidth, 1));
  if (width % spec.heads != 0) {
    verdict.refuse("{}: a layer of width {} cannot be split into {} heads. Download its folder again.",
                   part.archive->name, width, spec.heads);
  }
  if (config.text(key("hidden_act")) == "gelu") {
    spec.activation = Activation::Gelu;
  } else {
    config.require({{key("hidden_act"), "quick_gelu"}}, verdict);
  }
  spec.norm_epsilon = static_cast<float>(config.real(key("layer_norm_eps"), 1).value_or(spec.norm_epsilon));
}

std::vector<float> per_colour(const Config& config, std::string_view key, std::vector<float> usual) {
  for (size_t colour = 0; colour < usual.size(); ++colour) {
    const std::string element = config.text(key) ? std::string(key) : format("{}.{}", key, colour);
    if (const auto stated = config.real(element, 256)) usual[colour] = static_cast<float>(*stated);
  }
  return usual;
}

void decide_preparation(SafetyCheckerSpec& spec, const Config& config, Verdict& verdict) {
  config.require({{"do_resize", "true"},
                  {"do_center_crop", "true"},
                  {"do_rescale", "true"},
                  {"do_normalize", "true"},
                  {"resample", "3"},
                  {"size.height", ""}},
                 verdict);
  // A size is a number, or an object that says what it is of.
  const auto size = [&](const char* plain, const char* member) {
    return config.integer(config.text(plain) ? plain : member, 1, kMaxSide).value_or(spec.side);
  };
  const int64_t side = size("crop_size", "crop_size.height");
  if (side != size("crop_size", "crop_size.width") || side / spec.patch != spec.patches_across()) {
    return config.refuse("crop_size", verdict);
  }
  spec.side = side;
  spec.scaled_side = size("size", "size.shortest_edge");
  if (spec.scaled_side < side) config.refuse("size", verdict);
  spec.means = per_colour(config, "image_mean", {0.48145466F, 0.4578275F, 0.40821073F});
  spec.deviations = per_colour(config, "image_std", {0.26862954F, 0.26130258F, 0.27577711F});
}

}  // namespace

std::optional<Naming> name_safety_checker(const formats::StoredTensors& tensors) {
  Naming naming("");
  // Before its fifth version, transformers had one more level of names.
  if (has_prefix(tensors, "vision_model.vision_model.")) naming.rename("vision_model", "vision_model.vision_model");
  return naming;
}

SafetyCheckerSpec read_safety_checker(const Sources& sources, TensorViews& tensors, Verdict& verdict) {
  Verdict own;
  PartReader reader(kSafetyCheckerName, sources.safety_checker, tensors, own);
  SafetyCheckerSpec spec;
  const int64_t width = read_vision_model(reader, spec);
  take_concepts(reader, width);
  decide_transformer(spec, width, sources.safety_checker, own);
  decide_preparation(spec, sources.feature_extractor, own);
  if (!own.problem().empty())
    verdict.refuse("{} Or do without the safety checker: --no-safety-checker.", own.problem());
  return spec;
}

}  // namespace sfumato::checkpoint
