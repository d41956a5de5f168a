#include "package/weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/quantisation.h"
#include "formats/json.h"
#include "formats/quantised.h"
#include "formats/recoding.h"

namespace sfumato::package {
namespace {

/// Vectors are always held as f32.
bool is_vector(const TensorInfo& info) { return info.dims.size() < 2; }

DType type_to_write(const std::string& name, const TensorInfo& info, const Manifest& manifest) {
  if (is_vector(info)) return info.dtype;
  const DType stored = stored_type(info);
  if (!manifest.weights && (is_quantised(stored) || manifest.precision != Precision::Half)) return stored;
  DType held = manifest.weights.value_or(DType::F16);
  if (is_quantised(held)) {
    // The host reads the others itself.
    if (!name.ends_with(".weight")) return info.dtype;
    held = quantised_type(held, name, info.dims[0], element_count(info.dims) / info.dims[0]);
  }
  return is_quantised(held) || size_of(held) < size_of(info.dtype) ? held : info.dtype;
}

/// From the likes of "q8 320 320 3 3".
std::optional<TensorInfo> parse_blocks(std::string_view text) {
  if (!text.starts_with("q8") && !text.starts_with("q4")) return std::nullopt;
  TensorInfo info = formats::stored_as(text.starts_with("q8") ? DType::Q8 : DType::Q4, {});
  for (text.remove_prefix(2); text.starts_with(' ') && info.dims.size() < formats::kMaxTensorRank;) {
    int64_t& extent = info.dims.emplace_back(0);
    text.remove_prefix(std::from_chars(text.data() + 1, text.data() + text.size(), extent).ptr - text.data());
    if (extent < 1) return std::nullopt;
  }
  const bool is_sound = text.empty() && formats::byte_count(info) < formats::kMaxElements;
  return is_sound && is_quantised(stored_type(info)) ? std::optional(info) : std::nullopt;
}

}  // namespace

std::optional<DType> sole_weight_type(const checkpoint::Checkpoint& model) {
  std::set<DType> types;
  for (const std::string& name : model.tensors->names()) {
    const TensorInfo& info = model.tensors->info(name);
    if (is_vector(info)) continue;
    const DType stored = stored_type(info);
    types.insert(size_of(info.dtype) == 1 ? DType::F16 : (stored == DType::F64 ? DType::F32 : stored));
  }
  return types.size() == 1 ? std::optional(*types.begin()) : std::nullopt;
}

bool has_quantised_weights(const checkpoint::Checkpoint& model) {
  return std::ranges::any_of(model.tensors->names(), [&](const std::string& name) {
    return is_quantised(stored_type(model.tensors->info(name)));
  });
}

// Safetensors has no type for blocks. So they are bytes there, and the metadata under their name says what they are.
void write_weights(const checkpoint::Checkpoint& model, const Manifest& manifest, Workers& workers,
                   const formats::Sink& sink) {
  std::vector<formats::TensorToWrite> tensors;
  formats::Metadata metadata;
  for (const std::string& name : model.tensors->names()) {
    const TensorInfo& from = model.tensors->info(name);
    const DType type = type_to_write(name, from, manifest);
    const TensorInfo to = formats::stored_as(type, from.dims);
    if (to.blocks) metadata[name] = fmt::format("{} {}", name_of(type), fmt::join(to.dims, " "));
    const TensorInfo as_bytes{DType::U8, {static_cast<int64_t>(formats::stored_bytes(to))}};
    tensors.push_back({name, to.blocks ? as_bytes : to, [&, name, to](const formats::Sink& out) {
                         formats::recode(*model.tensors, name, to, workers, out);
                       }});
  }
  formats::write_safetensors(tensors, metadata, sink);
}

formats::StoredTensors read_weights(const std::shared_ptr<const ByteSource>& file, const std::string& folder) {
  formats::Archive archive = formats::read_safetensors(file);
  for (auto& [name, tensor] : archive.tensors) {
    if (tensor.info.dtype != DType::U8) continue;
    const std::optional<TensorInfo> info = parse_blocks(archive.metadata[name]);
    if (!info || formats::stored_bytes(*info) != formats::byte_count(tensor.info)) {
      fail_damaged(folder, fmt::format("the blocks of {} are not as described", formats::json_string(name)));
    }
    tensor = formats::in_blocks(*info->blocks, info->dims, tensor.file, tensor.offset);
  }
  return std::move(archive.tensors);
}

}  // namespace sfumato::package
