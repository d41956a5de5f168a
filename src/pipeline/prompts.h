#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/embeddings.h"
#include "pipeline/settings.h"
#include "text/chunks.h"
#include "text/editing.h"
#include "text/tokenizer.h"

namespace sfumato::pipeline {

/// Of one text. Each holds 75 tokens.
inline constexpr size_t kMaxChunks = 64;
/// Of all the texts that AND and edits make of one prompt.
inline constexpr size_t kMaxChunksInAll = 256;

struct PromptRequest {
  std::string prompt;
  std::optional<std::string> negative_prompt;
  bool literal = false;
  /// Otherwise the negative prompt is not read.
  bool guided = true;
  text::Timeline timeline;
};

/// A request's prompts as one model's text encoders take them. Making it needs no device.
struct Prompts {
  /// A chunk for each encoder.
  using Passage = std::vector<text::Chunk>;

  /// The negative prompt, or one of the prompts that AND joins.
  struct Part {
    double weight = 1;
    /// Each text that it turns into, as indices of `passages`. Empty chunks have made them equally long.
    std::vector<std::vector<size_t>> versions;
    /// For each step, an index into those.
    std::vector<size_t> at_step;

    size_t chunks() const { return versions.front().size(); }
  };

  Prompts() = default;
  /// Fails on prompts that are past a limit, and on an embedding that was given for another kind of model. Adds no
  /// message that `messages` has already.
  Prompts(const checkpoint::ModelSpec& spec, const text::Tokenizer& tokenizer, Embeddings& embeddings,
          const PromptRequest& request, std::vector<Message>& messages);

  /// The lengths of the denoiser's contexts, which are the same at every step.
  int64_t positive_tokens() const;
  int64_t negative_tokens() const;

  std::vector<checkpoint::TextEncoderSpec> encoders;
  /// For each encoder, the embeddings' vectors. Their ids follow the vocabulary's.
  std::vector<std::vector<float>> added_vectors;
  /// Distinct: each is one run of the encoders.
  std::vector<Passage> passages;

  /// Without guidance their weights add up to 1.
  std::vector<Part> positives;
  std::optional<Part> negative;
  /// Instead of that, for a model that was trained so.
  bool has_zero_negative = false;

  /// The names that called an embedding, in order of first use.
  std::vector<std::string> used_embeddings;
};

}  // namespace sfumato::pipeline
