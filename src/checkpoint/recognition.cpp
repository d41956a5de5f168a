#include "checkpoint/recognition.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "checkpoint/family.h"
#include "checkpoint/tiny_vae.h"
#include "checkpoint/upscaler.h"

namespace sfumato::checkpoint {
namespace {

using formats::StoredTensors;
using Words = std::initializer_list<std::string_view>;

bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

bool names_any(const StoredTensors& tensors, Words words) {
  return std::ranges::any_of(tensors, [&](const auto& tensor) { return contains_any(tensor.first, words); });
}

// Where one's marks include another's, it comes first.
constexpr std::array kForeign = std::to_array<Foreign>({
    {"StableDiffusion3", "sd3", "a Stable Diffusion 3 model"},
    {"Flux", "flux", "a FLUX model"},
    {"individual_token_refiner", "hunyuan-video", "a HunyuanVideo model"},
    {"double_blocks", "flux", "a FLUX model"},
    {"single_transformer_blocks", "flux", "a FLUX model"},
    {"joint_blocks", "sd3", "a Stable Diffusion 3 model"},
    {"txt_mod.1", "qwen-image", "a Qwen-Image model"},
    {"norm1_context", "sd3", "a Stable Diffusion 3 model"},
    {"double_layers.", "auraflow", "an AuraFlow model"},
    {"cap_embedder.", "lumina", "a Lumina or Z-Image model"},
    {"head.modulation", "wan", "a Wan video model"},
    {"patchify_proj.", "ltx-video", "an LTX-Video model"},
    {"adaln_single.", "pixart", "a PixArt or Sana model"},
    {".channelwise.", "cascade", "a Stable Cascade model"},
    {"time_mixer.", "svd", "a Stable Video Diffusion model"},
    {"motion_modules.", "animatediff", "an AnimateDiff motion module"},
});

bool is_lora(const StoredTensors& tensors) {
  const auto is_delta = [](const auto& tensor) {
    return contains_any(tensor.first, {"lora_", "lora.", ".hada_w", ".lokr_w"}) || tensor.first.ends_with(".diff");
  };
  return 3 * std::ranges::count_if(tensors, is_delta) > std::ssize(tensors);
}

bool is_t2i_adapter(const StoredTensors& tensors) {
  return names_any(tensors, {"adapter.body.", "body.0.block1.", "body.0.body.0.block1."}) ||
         tensors.contains("style_embedding");
}

bool is_embedding(const StoredTensors& tensors) {
  const auto is_vectors = [](const auto& tensor) {
    const Dims& dims = tensor.second.info.dims;
    return !dims.empty() && dims.size() <= 2 &&
           (family_with_context(dims.back()) || contains_any(tensor.first, {"emb_params", "clip_", "<"}));
  };
  return has_prefix(tensors, "string_to_param") ||
         (!tensors.empty() && tensors.size() <= 2 && std::ranges::all_of(tensors, is_vectors));
}

using Tensors = const StoredTensors&;

// The first to match is taken, so a variant comes before what it varies.
constexpr std::array kFragments = std::to_array<Fragment>({
    {Kind::ControlNet, "a Control-LoRA", "", [](Tensors all) { return all.contains("lora_controlnet"); }},
    {Kind::ControlNet, "a ControlNet-LLLite", "", [](Tensors all) { return has_prefix(all, "lllite_"); }},
    {Kind::ControlNet, "a ControlNet-XS", "",
     [](Tensors all) { return names_any(all, {"ctrl_to_base", "enc_zero_convs_"}); }},
    {Kind::ControlNet, "a union ControlNet", "",
     [](Tensors all) { return names_any(all, {"control_add_embedding."}); }},
    {Kind::ControlNet, "a difference ControlNet", "", [](Tensors all) { return all.contains("difference"); }},
    {Kind::ControlNet, "a T2I-Adapter", "", is_t2i_adapter},
    {Kind::Unknown, "an IP-Adapter", "", [](Tensors all) { return names_any(all, {"to_k_ip."}); }},
    {Kind::Lora, "a LoRA", "--lora", is_lora},
    {Kind::Model, "a checkpoint or a UNet", "-m", [](Tensors all) { return find_unet(all).has_value(); }},
    {Kind::ControlNet, "a ControlNet", "--controlnet",
     [](Tensors all) { return names_any(all, {"input_hint_block.", "controlnet_"}); }},
    {Kind::Vae, "a tiny autoencoder (TAESD)", "--taesd", [](Tensors all) { return find_tiny_vae(all).has_value(); }},
    {Kind::Vae, "TAESD's encoder", "", [](Tensors all) { return all.contains("1.conv.0.weight"); }},
    {Kind::Vae, "a VAE", "--vae", [](Tensors all) { return find_vae(all).has_value(); }},
    {Kind::SafetyChecker, "a safety checker", "", [](Tensors all) { return all.contains("concept_embeds"); }},
    {Kind::TextEncoder, "a text encoder", "--text-encoder",
     [](Tensors all) { return find_bare_text_encoder(all) || find_text_encoder(all, 0); }},
    {Kind::Embedding, "a textual inversion embedding", "--embedding", is_embedding},
    {Kind::Upscaler, "an upscaler", "--upscaler", [](Tensors all) { return !upscaler_architecture(all).empty(); }},
    {Kind::Unknown, "a file of other tensors", "", [](Tensors) { return true; }},
});

}  // namespace

const Foreign* find_foreign(const Sources& sources) {
  const std::string pipeline = sources.index.text("_class_name").value_or("");
  const auto found = std::ranges::find_if(kForeign, [&](const Foreign& foreign) {
    return pipeline.starts_with(foreign.mark) || (sources.main && names_any(sources.main->tensors, {foreign.mark}));
  });
  return found == kForeign.end() ? nullptr : &*found;
}

const Fragment& recognize(const StoredTensors& tensors) {
  return *std::ranges::find_if(kFragments, [&](const Fragment& fragment) { return fragment.matches(tensors); });
}

std::string_view adapted_family(const StoredTensors& tensors, Kind kind) {
  if (kind == Kind::Embedding && tensors.contains("clip_g")) return name_of(Family::Sdxl);
  for (const auto& [name, tensor] : tensors) {
    const bool reads_context = contains_any(name, {"attn2.to_k", "attn2_to_k", "attn2.processor.to_k"}) &&
                               contains_any(name, {"to_k.weight", "down.weight", "lora_A", "hada_w1_b"});
    if (tensor.info.dims.empty() || (kind != Kind::Embedding && !reads_context)) continue;
    if (const auto family = family_with_context(tensor.info.dims.back())) return name_of(*family);
  }
  return "";
}

}  // namespace sfumato::checkpoint
