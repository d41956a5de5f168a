#include "checkpoint/embedding.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "checkpoint/family.h"
#include "checkpoint/recognition.h"

namespace sfumato::checkpoint {
namespace {

using Entry = formats::StoredTensors::value_type;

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
  return found.empty() ? floats_under(prefix) : found;
}

int64_t vectors_in(const Entry* entry) {
  const Dims& dims = entry->second.info.dims;
  return dims.size() == 2 ? dims.front() : 1;
}

/// Why they make no embedding, to follow "it". Empty if they do.
std::string find_problem(const std::vector<const Entry*>& entries) {
  const bool is_pair =
      entries.size() == 2 && entries.front()->first.ends_with("clip_l") && entries.back()->first.ends_with("clip_g");
  if (entries.size() != 1 && !is_pair) return fmt::format("has {} tensors where there should be one", entries.size());
  for (const Entry* entry : entries) {
    const Dims& dims = entry->second.info.dims;
    if (dims.empty() || dims.size() > 2 || std::ranges::count(dims, 0) > 0 || dims.back() > kMaxEmbeddingWidth) {
      return "has a tensor that is not a list of vectors";
    }
  }
  const int64_t vectors = vectors_in(entries.front());
  if (vectors != vectors_in(entries.back())) return "has a clip_l and a clip_g that differ in length";
  if (vectors <= kMaxEmbeddingVectors) return "";
  return fmt::format("has {} vectors, and a text encoder reads only {} at once", vectors, kMaxEmbeddingVectors);
}

/// diffusers names the tensor after it, and others always alike.
std::string word_of(std::string_view name) {
  const bool is_conventional = name == "emb_params" || name.starts_with("string_to_param") || name.starts_with("clip_");
  return std::string(is_conventional ? "" : name);
}

Embedding::Matrix read_matrix(const formats::Archive& archive, const formats::StoredTensor& tensor) {
  const Dims& dims = tensor.info.dims;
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
  if (const std::string problem = find_problem(entries); !problem.empty()) {
    const Fragment& other = recognize(archive.tensors);
    if (prefix.empty() && other.kind != Kind::Embedding && !other.flag.empty()) {
      fail(Fault::Input, "{} is {}, not a textual inversion embedding. Give it to {}.", archive.name, other.title,
           other.flag);
    }
    fail(Fault::Input, "{} cannot be used as a textual inversion embedding: it {}. Use another.", archive.name,
         problem);
  }
  Embedding embedding{archive.name, word_of(entries.front()->first.substr(prefix.size())), vectors_in(entries.front())};
  for (const Entry* entry : entries) embedding.matrices.push_back(read_matrix(archive, entry->second));
  return embedding;
}

std::vector<Detail> details_of_embedding(const formats::Archive& archive) {
  const std::vector<const Entry*> entries = find_matrices(archive, "");
  if (const std::string problem = find_problem(entries); !problem.empty()) return {{"cannot_embed", "it " + problem}};
  std::vector<Detail> details{{"vectors", std::to_string(vectors_in(entries.front()))}};
  if (const std::string word = word_of(entries.front()->first); !word.empty()) details.push_back({"word", word});
  return details;
}

}  // namespace sfumato::checkpoint
