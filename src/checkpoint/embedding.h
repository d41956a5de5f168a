#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/description.h"
#include "formats/archive.h"

namespace sfumato::checkpoint {

/// They must fit one chunk of a prompt.
inline constexpr int64_t kMaxEmbeddingVectors = 75;
inline constexpr int64_t kMaxEmbeddingWidth = 8192;

/// Vectors that take the place of tokens: Gal et al., "An Image is Worth One Word".
struct Embedding {
  /// For one text encoder.
  struct Matrix {
    int64_t width = 0;
    std::vector<float> values;
  };

  /// The file, for messages.
  std::string source;
  /// The word that it was trained as, if its tensor is named so, as diffusers does.
  std::string word;
  int64_t vectors = 0;
  /// In the encoders' order.
  std::vector<Matrix> matrices;

  /// A matrix for each of the model's text encoders, or none if it was made for another kind of model.
  std::span<const Matrix> matrices_for(const ModelSpec& model) const;
  /// Says so, in a sentence with no full stop.
  std::string explain_mismatch(const ModelSpec& model) const;
  /// Takes in `other` if that is the same word for another encoder: diffusers trains SDXL's into two files.
  bool absorb(const Embedding& other);
};

/// Reads the tensors whose names start with `prefix`, as AUTOMATIC1111, ComfyUI or diffusers saved them. Fails if they
/// are anything else.
Embedding read_embedding(const formats::Archive& archive, std::string_view prefix = "");

/// What `inspect` says of one, from its header.
std::vector<Detail> details_of_embedding(const formats::Archive& archive);

}  // namespace sfumato::checkpoint
