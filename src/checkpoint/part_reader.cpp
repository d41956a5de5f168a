#include "checkpoint/part_reader.h"

#include <algorithm>
#include <vector>

#include "formats/json.h"

namespace sfumato::checkpoint {
namespace {

using formats::json_string;
using Form = Alias::Form;

constexpr std::string_view kFix = "The file is damaged or was converted wrongly: download it again.";

bool is_third(Form form) { return form >= Form::FirstThird && form <= Form::LastThird; }

/// The shape that a file holding `dims` in this form has.
Dims stored_dims(Dims dims, Form form) {
  if (is_third(form)) dims[0] *= 3;
  if (form == Form::Transposed) std::swap(dims[0], dims[1]);
  return dims;
}

bool is_filter_of(const Dims& stored, const Dims& matrix) {
  return matrix.size() == 2 && stored == Dims{matrix[0], matrix[1], 1, 1};
}

}  // namespace

const formats::StoredTensor* PartReader::find(const Alias& alias) const {
  const auto found = archive_.tensors.find(alias.name);
  return found == archive_.tensors.end() ? nullptr : &found->second;
}

bool PartReader::has(std::string_view module) const { return has_prefix(archive_.tensors, naming_(module).name + "."); }

int64_t PartReader::count(std::string_view list, std::string_view suffix) const {
  int64_t length = kMaxListLength;
  while (length > 0 && !has(fmt::format("{}.{}{}", list, length - 1, suffix))) --length;
  return length;
}

int64_t PartReader::width(std::initializer_list<Witness> witnesses) const {
  std::vector<int64_t> votes;
  for (const Witness& witness : witnesses) {
    const Alias alias = naming_(witness.tensor);
    const formats::StoredTensor* stored = find(alias);
    Dims extents = stored ? stored->info.dims : Dims();
    if (alias.form == Form::Transposed) std::reverse(extents.begin(), extents.end());
    if (witness.axis < extents.size()) votes.push_back(extents[witness.axis] / witness.multiple);
  }
  if (votes.empty()) return 0;
  return std::ranges::max(votes, {}, [&](int64_t vote) { return std::ranges::count(votes, vote); });
}

void PartReader::take(const std::string& tensor, const Dims& dims) {
  const Alias alias = naming_(tensor);
  const formats::StoredTensor* stored = find(alias);
  if (!stored) return verdict_.refuse("{}: tensor {} is missing. {}", archive_.name, json_string(alias.name), kFix);
  taken_.insert(alias.name);

  const auto refuse = [&](std::string_view cause, std::string_view fix) {
    verdict_.refuse("{}: tensor {} {}. {}", stored->file->name(), json_string(alias.name), cause, fix);
  };
  const TensorInfo& info = stored->info;
  const Dims expected = stored_dims(dims, alias.form);
  if (!is_float(info.dtype)) {
    return refuse(fmt::format("holds {}, and quantised weights are read only from GGUF files", name_of(info.dtype)),
                  "Use such a file, or an fp16, bf16 or fp32 version.");
  }
  if (formats::byte_count(info) == 0) return refuse("is empty", kFix);
  if (info.dims != expected && !is_filter_of(info.dims, expected)) {
    return refuse(fmt::format("has the shape {}, but should be {}", to_string(info.dims), to_string(expected)), kFix);
  }

  formats::StoredTensor view{{info.dtype, dims}, stored->file, stored->offset};
  if (info.blocks && alias.form != Form::Transposed && element_count(dims) % layout_of(*info.blocks).numbers == 0) {
    view.info.blocks = info.blocks;
  }
  if (is_third(alias.form)) {
    view.offset += formats::byte_count(view.info) * (static_cast<int>(alias.form) - static_cast<int>(Form::FirstThird));
  }
  views_.add(name_ + "." + tensor, {std::move(view), alias.name, alias.form == Form::Transposed});
}

void PartReader::take_linear(const std::string& module, int64_t in, int64_t out) {
  take_matrix(module, in, out);
  take(module + ".bias", {out});
}

void PartReader::take_conv(const std::string& module, int64_t in, int64_t out) {
  take(module + ".weight", {out, in, 3, 3});
  take(module + ".bias", {out});
}

void PartReader::take_norm(const std::string& module, int64_t width) {
  take(module + ".weight", {width});
  take(module + ".bias", {width});
}

void PartReader::refuse_leftovers(std::string_view module) {
  const std::string prefix = module.empty() ? naming_.prefix() : naming_(module).name + ".";
  for (const auto& [name, tensor] : archive_.tensors) {
    // A bare UNet has its markers beside its weights.
    if (!name.starts_with(prefix) || taken_.contains(name) || name == kVelocityMarker || name == kZeroSnrMarker)
      continue;
    return verdict_.refuse(
        "{}: tensor {} has no place in a Stable Diffusion {}, so this is a variant that is not supported yet. Use the "
        "model that it was made from.",
        tensor.file->name(), json_string(name), name_);
  }
}

}  // namespace sfumato::checkpoint
