#include "convert/entries.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "checkpoint/family.h"
#include "checkpoint/naming.h"
#include "checkpoint/safety_checker.h"
#include "checkpoint/sources.h"
#include "convert/configs.h"

namespace sfumato::convert {
namespace {

using checkpoint::Checkpoint;
using checkpoint::ModelSpec;
using checkpoint::Naming;
using Form = checkpoint::Alias::Form;

/// The modules by which the checkpoint layer would know a file's layout. Shown them, it gives the Naming that it would
/// read that file with, so that reading and writing share one table.
class Outline {
 public:
  explicit Outline(std::string prefix) : prefix_(std::move(prefix)) {}

  void add_tensor(std::string_view name) { tensors[fmt::format("{}{}", prefix_, name)]; }
  template <typename... Args>
  void add(fmt::format_string<Args...> module, Args&&... args) {
    add_tensor(fmt::format(module, std::forward<Args>(args)...) + ".weight");
  }

  formats::StoredTensors tensors;

 private:
  std::string prefix_;
};

Naming original_unet(const checkpoint::UNetSpec& unet, const std::string& prefix, Numbering numbering) {
  constexpr int64_t kBlocksInParentsLevel = 3;
  const auto span_of = [&](int64_t blocks) {
    return numbering == Numbering::Dense ? blocks : std::max(blocks, kBlocksInParentsLevel);
  };
  Outline outline(prefix);
  for (int64_t first = 1; const checkpoint::UNetLevel& level : unet.down) {
    for (int64_t layer = 0; layer < std::ssize(level); ++layer) outline.add("input_blocks.{}.0", first + layer);
    first += span_of(std::ssize(level) + 1);
    if (&level != &unet.down.back()) outline.add("input_blocks.{}.0.op", first - 1);
  }
  for (int64_t first = 0; const checkpoint::UNetLevel& level : unet.up) {
    for (int64_t layer = 0; layer < std::ssize(level); ++layer) outline.add("output_blocks.{}.0", first + layer);
    // The resampler follows the transformer of the level's last block, if that has one, or had one in SD 1.
    const int64_t span = span_of(std::ssize(level));
    const bool follows_transformer = span == std::ssize(level) ? level.back().depth > 0 : first > 0;
    first += span;
    if (&level != &unet.up.back()) outline.add("output_blocks.{}.{}.conv", first - 1, follows_transformer ? 2 : 1);
  }
  return *checkpoint::find_unet(outline.tensors);
}

Naming original_vae(const checkpoint::VaeSpec& vae) {
  const std::string prefix = "first_stage_model.";
  if (vae.is_tiny) return Naming(prefix);
  Outline outline(prefix);
  for (size_t level = 0; level < vae.up.size(); ++level) {
    const size_t blocks =
        std::max(vae.up[vae.up.size() - 1 - level].size(), vae.has_encoder() ? vae.down[level].size() : 0);
    for (size_t block = 0; block < blocks; ++block) {
      outline.add("encoder.down.{}.block.{}", level, block);
      outline.add("decoder.up.{}.block.{}", level, block);
    }
  }
  return *checkpoint::find_vae(outline.tensors);
}

Naming original_text_encoder(const ModelSpec& spec, int place) {
  const std::string owner =
      spec.unet.pooled_width > 0 ? fmt::format("conditioner.embedders.{}.", place) : "cond_stage_model.";
  const bool is_open_clip =
      spec.family == name_of(checkpoint::Family::Sd2) || spec.text_encoders[place].pooled_width > 0;
  Outline outline(owner + (is_open_clip ? "model." : "transformer."));
  outline.add("{}", is_open_clip ? "transformer.resblocks" : "text_model.encoder");
  outline.add_tensor("text_projection");
  return *checkpoint::find_text_encoder(outline.tensors, place);
}

/// With the levels that transformers had before its fifth version, which reads these names too.
Naming folder_naming(std::string_view component) {
  Outline outline("");
  outline.add("text_model.encoder");
  outline.add("vision_model.vision_model");
  if (component.starts_with("text_encoder")) return *checkpoint::find_bare_text_encoder(outline.tensors);
  return component == checkpoint::kSafetyCheckerName ? *checkpoint::name_safety_checker(outline.tensors) : Naming("");
}

/// Whether a matrix is stored as a 1x1 filter, going by the name that it is stored under.
bool is_filter(const ModelSpec& spec, std::string_view component, std::string_view name) {
  const auto has = [&](std::string_view piece) { return name.find(piece) != std::string_view::npos; };
  if (component == "vae") return has("_shortcut.") || has("quant_conv.") || has(".attn_1.");
  if (component != "unet") return false;
  return has("_shortcut.") || has(".skip_connection.") ||
         (projects_with_filters(spec) && (has(".proj_in.") || has(".proj_out.")));
}

void add_entries(const Checkpoint& model, std::string_view component, const Naming& naming, std::vector<Entry>& all) {
  const std::string prefix = fmt::format("{}.", component);
  std::map<std::string, Entry> entries;
  for (const std::string& tensor : model.tensors->names()) {
    if (!tensor.starts_with(prefix)) continue;
    const auto [name, form] = naming(tensor.substr(prefix.size()));
    Entry& entry = entries[name];
    entry.name = name;
    entry.dims = model.tensors->info(tensor).dims;
    entry.transposed = form == Form::Transposed;
    if (form == Form::Whole || entry.transposed) {
      entry.tensors = {tensor};
    } else {
      entry.tensors.resize(3);
      entry.tensors[static_cast<size_t>(form) - static_cast<size_t>(Form::FirstThird)] = tensor;
      entry.dims[0] *= 3;
    }
    if (entry.transposed) std::swap(entry.dims[0], entry.dims[1]);
    if (entry.dims.size() == 2 && is_filter(model.spec, component, name)) entry.dims.resize(4, 1);
  }
  for (auto& [name, entry] : entries) all.push_back(std::move(entry));
}

void add_markers(const ModelSpec& spec, std::vector<Entry>& all) {
  if (spec.prediction.value == checkpoint::Prediction::Velocity) {
    all.push_back({std::string(checkpoint::kVelocityMarker), {1}});
  }
  if (spec.noise.value.zero_terminal_snr) all.push_back({std::string(checkpoint::kZeroSnrMarker), {1}});
}

}  // namespace

std::vector<Entry> checkpoint_entries(const Checkpoint& model, Numbering numbering) {
  const ModelSpec& spec = model.spec;
  std::vector<Entry> entries;
  for (int place = 0; place < std::ssize(spec.text_encoders); ++place) {
    add_entries(model, spec.text_encoders[place].name, original_text_encoder(spec, place), entries);
  }
  add_entries(model, "vae", original_vae(spec.vae), entries);
  add_entries(model, "unet", original_unet(spec.unet, "model.diffusion_model.", numbering), entries);
  add_markers(spec, entries);
  return entries;
}

std::vector<Entry> bare_unet_entries(const Checkpoint& model) {
  std::vector<Entry> entries;
  add_entries(model, "unet", original_unet(model.spec.unet, "", Numbering::Dense), entries);
  add_markers(model.spec, entries);
  return entries;
}

std::vector<Entry> component_entries(const Checkpoint& model, std::string_view component) {
  std::vector<Entry> entries;
  add_entries(model, component, folder_naming(component), entries);
  for (const checkpoint::TextEncoderSpec& encoder : model.spec.text_encoders) {
    for (int64_t layer = layers_in_folder(encoder); layer < checkpoint::kMaxListLength; ++layer) {
      const std::string unused = fmt::format("{}.encoder.layers.{}.", encoder.name, layer);
      std::erase_if(entries, [&](const Entry& entry) { return entry.tensors.front().starts_with(unused); });
    }
  }
  return entries;
}

}  // namespace sfumato::convert
