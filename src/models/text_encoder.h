#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor_source.h"
#include "checkpoint/model_spec.h"
#include "graph/builder.h"

namespace sfumato::models {

/// Lets the host put vectors of its own in the place of tokens.
struct Replacements {
  graph::NodeId kept = 0;     ///< {n, 1, tokens, 1}: one for a token that stays, and zero for one that is replaced.
  graph::NodeId vectors = 0;  ///< {n, 1, tokens, width}: zeros for a token that stays.
};

struct TextInputs {
  /// For each encoder, I32 ids {n, 1, tokens, 1}, padded with its own `pad_token`.
  std::vector<graph::NodeId> tokens;
  /// I32 {n, 1, 1, 1}: where the first end token is. Given when an encoder has a `pooled_width`.
  std::optional<graph::NodeId> end_position;
  /// Counted as in AUTOMATIC1111, from 1 to the least `max_clip_skip()`. Up to `usual_clip_skip` it changes nothing.
  int64_t clip_skip = 1;
  /// For each encoder, or for none.
  std::vector<Replacements> replacements;
};

struct TextOutputs {
  graph::NodeId context = 0;            ///< {n, 1, tokens, the encoders' widths together}
  std::optional<graph::NodeId> pooled;  ///< {n, 1, 1, pooled_width}
};

/// The text transformers of Radford et al., "Learning Transferable Visual Models From Natural Language Supervision".
TextOutputs text_encoders(graph::Builder& builder, std::span<const checkpoint::TextEncoderSpec> specs,
                          const TensorSource& tensors, const TextInputs& inputs);

/// One encoder as transformers presents it, which leaves the choice of a context to the caller.
struct TextStates {
  /// The embeddings, then each layer's result. If the context is normalised, they end at the layer that gives it.
  std::vector<graph::NodeId> hidden;
  /// The last of those after the final norm, and the end token of that.
  graph::NodeId normalized = 0;
  graph::NodeId end = 0;
  /// The end token's projection, if the encoder has a `pooled_width`.
  std::optional<graph::NodeId> pooled;
};

TextStates text_states(graph::Builder& builder, const checkpoint::TextEncoderSpec& spec, const TensorSource& tensors,
                       graph::NodeId tokens, graph::NodeId end_position);

}  // namespace sfumato::models
