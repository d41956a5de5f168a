#include "checkpoint/identity.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "formats/json.h"

namespace sfumato::checkpoint {
namespace {

using formats::StoredTensors;
using Words = std::initializer_list<std::string_view>;

bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

int64_t count_named(const StoredTensors& tensors, Words words) {
  return std::ranges::count_if(tensors, [&](const auto& tensor) { return contains_any(tensor.first, words); });
}

/// An architecture that is known by a piece of a tensor's name or of a pipeline's class.
struct Foreign {
  std::string_view mark;
  std::string_view label;
  std::string_view title;
};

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

const Foreign* find_foreign(const Sources& sources) {
  const std::string pipeline = sources.index.text("_class_name").value_or("");
  const auto found = std::ranges::find_if(kForeign, [&](const Foreign& foreign) {
    return pipeline.starts_with(foreign.mark) ||
           (sources.main && count_named(sources.main->tensors, {foreign.mark}) > 0);
  });
  return found == kForeign.end() ? nullptr : &*found;
}

bool is_lora(const StoredTensors& tensors) {
  return 3 * count_named(tensors, {"lora_", "lora.", ".hada_w", ".lokr_w"}) > std::ssize(tensors);
}

bool is_tiny_autoencoder(const StoredTensors& tensors) {
  return count_named(tensors, {"decoder.layers.2.conv.0.", "taesd_decoder"}) > 0 || tensors.contains("3.conv.0.weight");
}

bool is_embedding(const StoredTensors& tensors) {
  const auto is_vectors = [](const auto& tensor) {
    const Dims& dims = tensor.second.info.dims;
    return !dims.empty() && dims.size() <= 2 &&
           (family_with_context(dims.back()) || contains_any(tensor.first, {"emb_params", "string_to_param", "clip_"}));
  };
  return !tensors.empty() && tensors.size() <= 2 && std::ranges::all_of(tensors, is_vectors);
}

Kind fragment_kind(const StoredTensors& tensors) {
  if (count_named(tensors, {"input_hint_block.", "controlnet_"}) > 0) return Kind::ControlNet;
  if (is_lora(tensors)) return Kind::Lora;
  if (find_vae(tensors) || is_tiny_autoencoder(tensors)) return Kind::Vae;
  if (find_bare_text_encoder(tensors) || find_text_encoder(tensors, 0)) return Kind::TextEncoder;
  return is_embedding(tensors) ? Kind::Embedding : Kind::Unknown;
}

/// The family whose context an adapter reads or an embedding feeds.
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

/// How many channels a layer of the UNet takes, or zero if it has no such layer.
int64_t inputs_of(const Part& unet, std::string_view weight) {
  const auto found = unet.archive->tensors.find((*unet.naming)(weight).name);
  return found != unet.archive->tensors.end() && found->second.info.dims.size() >= 2 ? found->second.info.dims[1] : 0;
}

bool takes_embedding(const Part& unet) {
  return std::ranges::any_of(std::array{"add_embedding", "class_embedding"}, [&](const char* module) {
    return has_prefix(unet.archive->tensors, (*unet.naming)(module).name);
  });
}

/// SD 1's and SD 2's published widths settle it. Otherwise SDXL takes a pooled prompt, and SD 1 projects with filters.
Family family_of(const Part& unet) {
  int64_t context = 0;
  bool projects_with_filters = false;
  for (const auto& [name, tensor] : unet.archive->tensors) {
    const Dims& dims = tensor.info.dims;
    if (!name.starts_with(unet.naming->prefix())) continue;
    if (name.ends_with("attn2.to_k.weight") && dims.size() == 2) context = dims[1];
    if (name.ends_with("proj_in.weight")) projects_with_filters = dims.size() == 4;
  }
  if (const auto published = family_with_context(context); published && !is_xl(*published)) return *published;
  if (!takes_embedding(unet)) return projects_with_filters ? Family::Sd1 : Family::Sd2;
  // The refiner's one encoder gives both context and pooled vector, and it takes five numbers where SDXL takes six.
  return inputs_of(unet, "add_embedding.linear_1.weight") == context + 5 * 256 ? Family::Refiner : Family::Sdxl;
}

/// Relatives of a family that need more than it does.
std::string_view unsupported_variant(const Sources& sources, Family family) {
  const StoredTensors& tensors = sources.unet.archive->tensors;
  switch (inputs_of(sources.unet, "conv_in.weight")) {
    case 5: return "a depth-to-image model";
    case 7: return "the x4 upscaler";
    case 8: return "an InstructPix2Pix model";
    case 9: return "an inpainting model";
    default: break;
  }
  if (family == Family::Refiner) return "the SDXL refiner";
  if (tensors.contains("edm_mean") || tensors.contains("edm_std")) return "a Playground 2.5 model";
  if (has_prefix(tensors, "edm_vpred.")) return "a CosXL model";
  if (tensors.contains("ztsnr")) return "a zero-terminal-SNR model (it has the marker ztsnr)";
  if (count_named(tensors, {"cond_proj."}) > 0) return "a latent consistency model (LCM)";
  return takes_embedding(sources.unet) && !is_xl(family) ? "an unCLIP model" : "";
}

Identity identify_fragment(const Sources& sources, Verdict& verdict) {
  const Kind kind = fragment_kind(sources.main->tensors);
  const std::string_view hint = kind == Kind::Vae ? ", and this file to --vae" : "";
  if (kind == Kind::Unknown) {
    verdict.refuse(
        "{} has no Stable Diffusion UNet, nor anything else that Sfumato knows. Give -m an SD 1.x, SD 2.x or "
        "SDXL checkpoint.",
        sources.path);
  } else if (sources.vae.found() && sources.text_encoders[0].found()) {
    verdict.refuse("{} has no UNet. Give -m a full checkpoint.", sources.path);
    return {Kind::Model};
  }
  verdict.refuse("{} is {}, not a whole model. Give -m a full checkpoint{}.", sources.path,
                 describe_fragment(*sources.main), hint);
  return {kind, std::string(adapted_family(sources.main->tensors, kind))};
}

}  // namespace

std::string_view describe_fragment(const formats::Archive& archive) {
  switch (fragment_kind(archive.tensors)) {
    case Kind::Lora: return "a LoRA";
    case Kind::ControlNet: return "a ControlNet";
    case Kind::Vae: return is_tiny_autoencoder(archive.tensors) ? "a tiny autoencoder (TAESD)" : "a VAE";
    case Kind::TextEncoder: return "a text encoder";
    case Kind::Embedding: return "a textual inversion embedding";
    default: return "a file of other tensors";
  }
}

Identity identify(const Sources& sources, Verdict& verdict) {
  const Foreign* foreign = find_foreign(sources);
  const bool is_adapter = !sources.is_pipeline_folder &&
                          (is_lora(sources.main->tensors) ||
                           (!sources.unet.found() && fragment_kind(sources.main->tensors) == Kind::ControlNet));
  if (is_adapter || (!foreign && !sources.unet.found() && !sources.is_pipeline_folder)) {
    Identity identity = identify_fragment(sources, verdict);
    if (foreign) identity.label = foreign->label;
    return identity;
  }
  if (foreign) {
    verdict.unsupported(sources.path, foreign->title);
    return {Kind::Model, std::string(foreign->label)};
  }
  const std::string pipeline = sources.index.text("_class_name").value_or("StableDiffusion");
  if (!pipeline.starts_with("StableDiffusion") && !pipeline.starts_with("LatentConsistency")) {
    verdict.unsupported(sources.path, "a pipeline of the class " + formats::json_string(pipeline));
    return {Kind::Model};
  }
  if (!sources.unet.found()) {
    verdict.refuse("{} has no UNet: there are no weights of one in its unet folder. Download that folder again.",
                   sources.path);
    return {Kind::Model};
  }
  const Family family = family_of(sources.unet);
  if (const std::string_view variant = unsupported_variant(sources, family); !variant.empty()) {
    verdict.unsupported(sources.path, variant);
  }
  return {Kind::Model, std::string(name_of(family)), family};
}

}  // namespace sfumato::checkpoint
