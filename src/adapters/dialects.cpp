#include "adapters/dialects.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "checkpoint/naming.h"
#include "checkpoint/sources.h"

namespace sfumato::adapters {
namespace {

constexpr std::string_view kKohya = "kohya";
constexpr std::string_view kPeft = "PEFT";
constexpr std::string_view kOlder = "older diffusers";

/// It follows the module's name. After it may come ".weight", and before that the name that PEFT gave the adapter.
struct Marker {
  std::string_view text;
  Role role;
  std::string_view dialect;
};

constexpr std::array kMarkers = std::to_array<Marker>({
    {".lora_up", Role::Up, kKohya},
    {".lora_mid", Role::Core},
    {".lora_down", Role::Down},
    {".lora_B", Role::Up, kPeft},
    {".lora_A", Role::Down},
    {".lora.up", Role::Up, kOlder},
    {".lora.down", Role::Down},
    {"_lora.up", Role::Up, kOlder},
    {"_lora.down", Role::Down},
    {".lora_linear_layer.up", Role::Up, kOlder},
    {".lora_linear_layer.down", Role::Down},
    {".hada_w1_a", Role::HadamardUp1},
    {".hada_t1", Role::HadamardCore1},
    {".hada_w1_b", Role::HadamardDown1},
    {".hada_w2_a", Role::HadamardUp2},
    {".hada_t2", Role::HadamardCore2},
    {".hada_w2_b", Role::HadamardDown2},
    {".lokr_w1", Role::KroneckerWhole1},
    {".lokr_w1_a", Role::KroneckerUp1},
    {".lokr_w1_b", Role::KroneckerDown1},
    {".lokr_w2", Role::KroneckerWhole2},
    {".lokr_w2_a", Role::KroneckerUp2},
    {".lokr_t2", Role::KroneckerCore2},
    {".lokr_w2_b", Role::KroneckerDown2},
    {".diff", Role::Difference},
    {".w_norm", Role::Difference},
    {".diff_b", Role::BiasDifference},
    {".b_norm", Role::BiasDifference},
    {".alpha", Role::Alpha},
    {".scale", Role::Scale},
    {".dora_scale", Role::Magnitudes},
    {".lora_magnitude_vector", Role::RowMagnitudes},
});

constexpr std::string_view kUNet = "unet";
constexpr std::string_view kFirstText = checkpoint::kTextEncoderNames[0];
constexpr std::string_view kSecondText = checkpoint::kTextEncoderNames[1];

/// Converters pile these up. Some only wrap a module, and name no part.
struct Prefix {
  std::string_view text;
  std::string_view part;
};

constexpr std::array kPrefixes = std::to_array<Prefix>({
    {"lora_"},
    {"lycoris_"},
    {"base_model_"},
    {"model_"},
    {"unet_", kUNet},
    {"diffusion_model_", kUNet},
    {"te_", kFirstText},
    {"te1_", kFirstText},
    {"te2_", kSecondText},
    {"text_encoder_2_", kSecondText},
    {"text_encoder_", kFirstText},
    {"text_encoders_clip_l_transformer_", kFirstText},
    {"text_encoders_clip_h_transformer_", kFirstText},
    {"text_encoders_clip_g_transformer_", kSecondText},
});

std::string flatten(std::string_view name) {
  std::string flat(name);
  std::ranges::replace(flat, '.', '_');
  return flat;
}

/// Undoes what transformers and diffusers' attention processors added to a flat name.
std::string modernize(std::string path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kChanges{
      {{"text_model_", ""},
       {"processor_", ""},
       {"self_attn_to_q", "self_attn_q_proj"},
       {"self_attn_to_k", "self_attn_k_proj"},
       {"self_attn_to_v", "self_attn_v_proj"},
       {"self_attn_to_out", "self_attn_out_proj"}}};
  for (const auto& [old, present] : kChanges) {
    if (const size_t at = path.find(old); at != std::string::npos) path.replace(at, old.size(), present);
  }
  return path.ends_with("_to_out") ? path + "_0" : path;
}

/// What the original code calls the modules of such a UNet. That follows from where its resamplers are.
checkpoint::Naming original_naming(const checkpoint::UNetSpec& unet) {
  formats::StoredTensors outline;
  int number = 1;
  for (const checkpoint::UNetLevel& level : unet.down) {
    for (size_t layer = 0; layer < level.size(); ++layer) outline[fmt::format("input_blocks.{}.0.", number++)];
    if (&level != &unet.down.back()) outline[fmt::format("input_blocks.{}.0.op.", number++)];
  }
  number = 0;
  for (const checkpoint::UNetLevel& level : unet.up) {
    for (size_t layer = 0; layer < level.size(); ++layer) outline[fmt::format("output_blocks.{}.0.", number++)];
    if (&level != &unet.up.back()) {
      outline[fmt::format("output_blocks.{}.{}.conv.", number - 1, level.back().depth > 0 ? 2 : 1)];
    }
  }
  return *checkpoint::find_unet(outline);
}

}  // namespace

std::optional<TensorName> parse_tensor_name(std::string_view name) {
  for (const Marker& marker : kMarkers) {
    const size_t at = name.rfind(marker.text);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = name.substr(at + marker.text.size());
    if (!rest.empty() && !rest.starts_with('.')) continue;
    if (!rest.ends_with(".bias")) return TensorName{name.substr(0, at), marker.role, marker.dialect};
    if (marker.role == Role::Up) return TensorName{name.substr(0, at), Role::UpBias};
  }
  return std::nullopt;
}

ModuleName parse_module_name(std::string_view module) {
  const std::string flat = flatten(module);
  std::string_view rest = flat;
  std::string_view part;
  while (true) {
    const auto prefix =
        std::ranges::find_if(kPrefixes, [&](const Prefix& each) { return rest.starts_with(each.text); });
    if (prefix == kPrefixes.end()) break;
    rest.remove_prefix(prefix->text.size());
    if (!prefix->part.empty()) part = prefix->part;
  }
  if (part.empty()) part = rest.starts_with("text_model_") || rest.starts_with("encoder_") ? kFirstText : kUNet;
  return {part, module.substr(module.size() - rest.size())};
}

ModuleIndex::ModuleIndex(const checkpoint::Checkpoint& model) {
  const checkpoint::Naming original = original_naming(model.spec.unet);
  for (const std::string& tensor : model.tensors->names()) {
    if (!tensor.ends_with(".weight")) continue;
    const std::string module = tensor.substr(0, tensor.rfind('.'));
    modules_[flatten(module)] = module;
    if (!module.starts_with("unet.")) continue;
    modules_[flatten("unet." + original(module.substr(kUNet.size() + 1)).name)] = module;
  }
}

const std::string* ModuleIndex::find(const ModuleName& name) const {
  const auto found = modules_.find(fmt::format("{}_{}", name.part, modernize(flatten(name.path))));
  return found == modules_.end() ? nullptr : &found->second;
}

}  // namespace sfumato::adapters
