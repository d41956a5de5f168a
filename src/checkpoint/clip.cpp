#include "checkpoint/clip.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "checkpoint/architecture.h"
#include "formats/tensor_file.h"

namespace sfumato::checkpoint {
namespace {

using fmt::format;

constexpr int64_t kColours = 3;
constexpr int64_t kMaxSide = 1024;

std::vector<float> per_colour(const Config& config, std::string_view key, std::vector<float> usual) {
  for (size_t colour = 0; colour < usual.size(); ++colour) {
    const std::string element = config.text(key) ? std::string(key) : format("{}.{}", key, colour);
    if (const auto stated = config.real(element, 256)) usual[colour] = static_cast<float>(*stated);
  }
  return usual;
}

Config config_in(const Files& files, std::string_view folder, std::string_view name) {
  const std::string path = join(folder, name);
  if (files.kind(path) != Files::Kind::File) return {};
  return {path, formats::read_json_settings(*files.open(path))};
}

/// transformers 5 may keep it in the config of the whole processor.
Config image_processor_in(const Files& files, std::string_view folder) {
  constexpr std::string_view kMember = "image_processor.";
  const std::string path = join(folder, "processor_config.json");
  formats::Settings member;
  if (files.kind(path) == Files::Kind::File) {
    for (const auto& [key, value] : formats::read_json_settings(*files.open(path))) {
      if (key.starts_with(kMember)) member[key.substr(kMember.size())] = value;
    }
  }
  return member.empty() ? config_in(files, folder, "preprocessor_config.json") : Config(path, member);
}

}  // namespace

Clip open_clip(const Files& files, const std::string& path, std::string_view flag) {
  // transformers' defaults, which a config may leave out.
  constexpr int64_t kUsualTextHeads = 8;
  constexpr int64_t kUsualVisionHeads = 12;
  const auto refuse = [&](std::string_view cause) {
    fail(Fault::Input,
         "{} {} {}. Give a whole CLIP model as transformers saves it: its folder, or a name on the hub such as "
         "openai/clip-vit-base-patch16.",
         flag, path, cause);
  };
  const Files::Kind kind = files.kind(path);
  if (kind == Files::Kind::Missing) refuse("does not exist");
  const bool is_file = kind == Files::Kind::File;
  const std::string folder = is_file ? path.substr(0, path.size() - base_name(path).size()) : path;
  Part part{.archive = is_file ? std::make_shared<const formats::Archive>(formats::read_tensor_file(files.open(path)))
                               : read_weights(files, folder),
            .config = config_in(files, folder, "config.json")};
  if (!part.archive) refuse("has no weights");
  part.naming = find_bare_text_encoder(part.archive->tensors);
  if (!part.found()) refuse("has no CLIP text transformer");
  if (!has_prefix(part.archive->tensors, "vision_model."))
    refuse("has no vision transformer under transformers' names");
  // Nothing in the tensors tells one activation from the other.
  if (part.config.text("model_type") != "clip") refuse("has no config.json whose model_type is \"clip\"");

  const auto tensors = std::make_shared<TensorViews>();
  Verdict verdict;
  PartReader reader(kClipName, part, *tensors, verdict);
  Clip clip{.text = read_text_encoder(reader, /*is_pooled=*/true), .tensors = tensors};
  const TowerSettings text = decide_tower("text", clip.text.width, kUsualTextHeads, part, verdict);
  clip.text.heads.value = text.heads;
  clip.text.activation.value = text.activation;
  clip.text.norm_epsilon = text.norm_epsilon;
  clip.text.context_layers = clip.text.layers;

  const int64_t width = read_vision_model(reader, clip.vision);
  reader.take_matrix("visual_projection", width, clip.text.pooled_width);
  const TowerSettings vision = decide_tower("vision", width, kUsualVisionHeads, part, verdict);
  clip.vision.heads = vision.heads;
  clip.vision.activation = vision.activation;
  clip.vision.norm_epsilon = vision.norm_epsilon;
  decide_preparation(clip.vision, image_processor_in(files, folder), verdict);
  if (!verdict.problem().empty()) fail(Fault::Input, "{}: {}", flag, verdict.problem());
  return clip;
}

int64_t read_vision_model(PartReader& reader, ImageEncoderSpec& spec) {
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

void decide_preparation(ImageEncoderSpec& spec, const Config& config, Verdict& verdict) {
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

TowerSettings decide_tower(std::string_view tower, int64_t width, int64_t usual_heads, const Part& part,
                           Verdict& verdict) {
  const Config& config = part.config;
  // Older files have both, and then the first counts.
  const auto key = [&](std::string_view setting) {
    const std::string older = format("{}_config_dict.{}", tower, setting);
    return config.has(older) ? older : format("{}_config.{}", tower, setting);
  };
  TowerSettings settings{.heads = config.integer(key("num_attention_heads")).value_or(usual_heads)};
  if (width % settings.heads != 0) {
    verdict.refuse("{}: a layer of width {} cannot be split into {} heads. Download its folder again.",
                   part.archive->name, width, settings.heads);
  }
  if (config.text(key("hidden_act")) == "gelu") {
    settings.activation = Activation::Gelu;
  } else {
    config.require({{key("hidden_act"), "quick_gelu"}}, verdict);
  }
  settings.norm_epsilon = static_cast<float>(config.real(key("layer_norm_eps"), 1).value_or(settings.norm_epsilon));
  return settings;
}

}  // namespace sfumato::checkpoint
