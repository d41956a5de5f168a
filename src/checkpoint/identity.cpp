#include "checkpoint/identity.h"

#include <algorithm>
#include <array>

#include "checkpoint/recognition.h"
#include "formats/json.h"

namespace sfumato::checkpoint {
namespace {

using formats::StoredTensors;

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

/// Relatives of a family that need more than it does.
std::string_view unsupported_variant(const Part& unet, Family family) {
  const StoredTensors& tensors = unet.archive->tensors;
  switch (inputs_of(unet, "conv_in.weight")) {
    case 5: return "a depth-to-image model";
    case 7: return "the x4 upscaler";
    case 8: return "an InstructPix2Pix model";
    default: break;
  }
  if (tensors.contains("edm_mean") || tensors.contains("edm_std")) return "a Playground 2.5 model";
  if (has_prefix(tensors, "edm_vpred.")) return "a CosXL model";
  const std::string first = "down_blocks.0.attentions.0.transformer_blocks.0.";
  const int64_t keys = inputs_of(unet, first + "attn1.to_k.weight");
  if (keys == inputs_of(unet, first + "attn2.to_k.weight") && keys != inputs_of(unet, first + "attn1.to_q.weight")) {
    return "an SDXS model, with cross-attention in place of self-attention";
  }
  return takes_embedding(unet) && !is_xl(family) ? "an unCLIP model" : "";
}

Identity identify_fragment(const Sources& sources, const Fragment& fragment, Verdict& verdict) {
  const std::string& path = sources.unet_path;
  if (sources.unet_is_replaced()) {
    verdict.refuse("--unet: {} is {}, not a Stable Diffusion UNet. Give a UNet's file or folder.", path,
                   fragment.title);
  } else if (fragment.kind == Kind::Unknown) {
    verdict.refuse("{} has no Stable Diffusion UNet: it is {}. Give -m an SD 1.x, SD 2.x or SDXL checkpoint.", path,
                   fragment.title);
  } else if (sources.vae.found() && sources.text_encoders[0].found()) {
    verdict.refuse("{} has no UNet. Give one with --unet, or give -m a full checkpoint.", path);
    return {Kind::Model};
  }
  verdict.refuse("{} is {}, not a whole model. Give -m a full checkpoint{}.", path, fragment.title,
                 fragment.flag.empty() ? "" : fmt::format(", and this file to {}", fragment.flag));
  return {fragment.kind, std::string(adapted_family(sources.main->tensors, fragment.kind))};
}

}  // namespace

std::string_view describe_fragment(const formats::Archive& archive) { return recognize(archive.tensors).title; }

// A published width settles it. Otherwise SDXL takes a pooled prompt, and SD 1 projects with filters.
Family family_of(const Part& unet, bool has_two_text_encoders) {
  int64_t context = 0;
  bool projects_with_filters = false;
  for (const auto& [name, tensor] : unet.archive->tensors) {
    const Dims& dims = tensor.info.dims;
    if (!name.starts_with(unet.naming->prefix())) continue;
    if (name.ends_with("attn2.to_k.weight") && dims.size() == 2) context = dims[1];
    if (name.ends_with("proj_in.weight")) projects_with_filters = dims.size() == 4;
  }
  const std::optional<Family> published = family_with_context(context);
  if (published && !is_xl(*published)) return *published;
  if (!takes_embedding(unet)) return projects_with_filters ? Family::Sd1 : Family::Sd2;
  // The refiner's one encoder gives both context and pooled vector. Sines and cosines of five numbers follow that.
  const int64_t size_features = inputs_of(unet, "add_embedding.linear_1.weight") - context;
  const bool fits_refiner = context > 0 && size_features > 0 && size_features % 10 == 0;
  return fits_refiner && (size_features == 5 * 256 || !has_two_text_encoders) ? Family::Refiner : Family::Sdxl;
}

Identity identify(const Sources& sources, Verdict& verdict) {
  const std::string& path = sources.unet_path;
  const Foreign* foreign = find_foreign(sources);
  if (!sources.is_pipeline_folder || sources.unet_is_replaced()) {
    const Fragment& fragment = recognize(sources.main->tensors);
    // A LoRA has the names of the blocks that it adapts, and a ControlNet of those that it copies.
    const bool is_adapter = fragment.kind == Kind::Lora || fragment.kind == Kind::ControlNet;
    if (is_adapter || (!foreign && !sources.unet.found())) {
      Identity identity = identify_fragment(sources, fragment, verdict);
      if (foreign) identity.label = foreign->label;
      return identity;
    }
  }
  if (foreign) {
    verdict.unsupported(path, foreign->title);
    return {Kind::Model, std::string(foreign->label)};
  }
  if (sources.index.has("vae_decoder") && !sources.unet.found()) {
    verdict.refuse("{} is a pipeline for ONNX Runtime, which Sfumato cannot read. Use the model that it was made from.",
                   sources.path);
    return {Kind::Model};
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
  const Family family = family_of(sources.unet, std::ranges::all_of(sources.text_encoders, &Part::found));
  if (const std::string_view variant = unsupported_variant(sources.unet, family); !variant.empty()) {
    verdict.unsupported(path, variant);
  }
  return {Kind::Model, std::string(name_of(family)), family};
}

}  // namespace sfumato::checkpoint
