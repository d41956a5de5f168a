#include "checkpoint/embedding.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "checkpoint/family.h"

namespace sfumato::checkpoint {
namespace {

using Entry = formats::StoredTensors::value_type;

[[noreturn]] void refuse(const formats::Archive& archive, std::string_view cause) {
  fail(Fault::Input, "{} is not a textual inversion embedding: {}. `sfumato inspect` says what it is.", archive.name,
       cause);
}

/// In the encoders' order. A file may also hold a token's id, or an optimizer's state.
std::vector<const Entry*> find_matrices(const formats::Archive& archive, const std::string& prefix) {
  const auto floats_under = [&](const std::string& start) {
    std::vector<const Entry*> found;
    for (auto at = archive.tensors.lower_bound(start); at != archive.tensors.end() && at->first.starts_with(start);
         ++at) {
      if (is_float(at->second.info.dtype)) found.push_back(&*at);
    }
    return found;
  };
  const std::vector<const Entry*> small = floats_under(prefix + "clip_l");
  const std::vector<const Entry*> large = floats_under(prefix + "clip_g");
  if (small.size() == 1 && large.size() == 1) return {small.front(), large.front()};

  std::vector<const Entry*> found = floats_under(prefix + "string_to_param");
  if (found.empty()) found = floats_under(prefix);
  if (found.size() != 1) refuse(archive, fmt::format("it has {} tensors where there should be one", found.size()));
  return found;
}

Embedding::Matrix read_matrix(const formats::Archive& archive, const formats::StoredTensor& tensor) {
  const Dims& dims = tensor.info.dims;
  if (dims.empty() || dims.size() > 2 || std::ranges::count(dims, 0) > 0 || dims.back() > kMaxEmbeddingWidth) {
    refuse(archive, "its tensor is not a list of vectors");
  }
  if (dims.size() == 2 && dims.front() > kMaxEmbeddingVectors) {
    fail(Fault::Input, "{} has {} vectors, but a text encoder reads only {} at once. Use another embedding.",
         archive.name, dims.front(), kMaxEmbeddingVectors);
  }
  Embedding::Matrix matrix{dims.back(), std::vector<float>(element_count(dims))};
  std::vector<std::byte> stored(formats::byte_count(tensor.info));
  tensor.file->read(tensor.offset, stored);
  decode_floats(tensor.info.dtype, stored, matrix.values);
  if (!std::ranges::all_of(matrix.values, [](float value) { return std::isfinite(value); })) {
    fail(Fault::Input, "{} holds NaN or infinity. Download the embedding again, or use another.", archive.name);
  }
  return matrix;
}

/// Such as "768 and 1280".
template <typename Range>
std::string widths_of(const Range& parts) {
  std::string text;
  for (const auto& part : parts) text += fmt::format("{}{}", text.empty() ? "" : " and ", part.width);
  return text;
}

}  // namespace

std::span<const Embedding::Matrix> Embedding::matrices_for(const ModelSpec& model) const {
  // The refiner has only the last of SDXL's encoders.
  const std::span<const Matrix> last = std::span(matrices).last(std::min(matrices.size(), model.text_encoders.size()));
  const bool fit = std::ranges::equal(last, model.text_encoders, {}, &Matrix::width, &TextEncoderSpec::width);
  return fit ? last : std::span<const Matrix>();
}

std::string Embedding::explain_mismatch(const ModelSpec& model) const {
  int64_t context_width = 0;
  for (const Matrix& matrix : matrices) context_width += matrix.width;
  const std::optional<Family> family = family_with_context(context_width);
  return fmt::format("{} is an embedding for {}: its vectors are {} wide, but this {} model takes {}", source,
                     family ? name_of(*family) : "another kind of model", widths_of(matrices), model.family,
                     widths_of(model.text_encoders));
}

bool Embedding::absorb(const Embedding& other) {
  if (word.empty() || word != other.word || vectors != other.vectors) return false;
  if (matrices.size() != 1 || matrices.front().width == other.matrices.front().width) return false;
  matrices.push_back(other.matrices.front());
  std::ranges::sort(matrices, {}, &Matrix::width);
  return true;
}

Embedding read_embedding(const formats::Archive& archive, std::string_view prefix) {
  const std::vector<const Entry*> entries = find_matrices(archive, std::string(prefix));
  Embedding embedding{.source = archive.name};
  for (const Entry* entry : entries) {
    const Embedding::Matrix& matrix = embedding.matrices.emplace_back(read_matrix(archive, entry->second));
    const int64_t vectors = std::ssize(matrix.values) / matrix.width;
    if (entry != entries.front() && vectors != embedding.vectors) refuse(archive, "clip_l and clip_g differ in length");
    embedding.vectors = vectors;
  }
  const std::string name = entries.front()->first.substr(prefix.size());
  const bool is_conventional = name == "emb_params" || name.starts_with("string_to_param") || name.starts_with("clip_");
  if (!is_conventional) embedding.word = name;
  return embedding;
}

}  // namespace sfumato::checkpoint
