#include "adapters/family.h"

#include <array>

#include "checkpoint/family.h"
#include "checkpoint/recognition.h"

namespace sfumato::adapters {
namespace {

using checkpoint::Family;

/// The width of the context that cross-attention reads is the surest sign.
std::optional<Family> family_by_context(const Adapter& adapter) {
  for (const Adapter::Module& module : adapter.modules) {
    const std::string_view path = module.name.path;
    if (!module.weight || !path.ends_with("to_k") || path.find("attn2") == std::string_view::npos) continue;
    return checkpoint::family_with_context(module.weight->columns());
  }
  return std::nullopt;
}

/// Only SDXL has a second text encoder, and only SD 1 projects with filters.
std::optional<Family> family_by_layers(const Adapter& adapter) {
  for (const Adapter::Module& module : adapter.modules) {
    if (module.name.part == checkpoint::kTextEncoderNames[1]) return Family::Sdxl;
    const Tensor* down = module.weight ? module.weight->first.down : nullptr;
    if (down != nullptr && module.name.path.ends_with("proj_in") && down->second.info.dims.size() == 4)
      return Family::Sd1;
  }
  return std::nullopt;
}

/// Trainers fill this in, though not always rightly.
std::string_view family_by_metadata(const formats::Metadata& metadata) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kVersions{
      {{"sd_v1", "sd1"}, {"sd_v2", "sd2"}, {"sdxl", "sdxl"}, {"sd3", "sd3"}, {"flux", "flux"}}};
  const auto version = metadata.find("ss_base_model_version");
  for (const auto& [start, label] : kVersions) {
    if (version != metadata.end() && version->second.starts_with(start)) return label;
  }
  return "";
}

}  // namespace

std::string_view family_of(const Adapter& adapter) {
  if (const checkpoint::Foreign* foreign = checkpoint::find_foreign({.main = adapter.archive})) return foreign->label;
  if (const auto family = family_by_context(adapter)) return name_of(*family);
  if (const auto family = family_by_layers(adapter)) return name_of(*family);
  return family_by_metadata(adapter.archive->metadata);
}

}  // namespace sfumato::adapters
