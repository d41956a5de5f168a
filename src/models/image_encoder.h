#pragma once

#include "checkpoint/model_spec.h"
#include "models/module.h"

namespace sfumato::models {

/// How much every concept's threshold is lowered for a picture that calls for special care.
inline constexpr double kSpecialCare = 0.01;

struct ImageTokens {
  /// {n, 1, tokens, 3 patch^2}: zeros, then each patch by colour, row and column.
  NodeId patches = 0;
  /// {1, 1, tokens, 1}: 1 for the first token and 0 for the rest.
  NodeId is_first = 0;
  /// I32 {n, 1, 1, 1}: zeros.
  NodeId first_position = 0;
};

/// CLIP's vision transformer, whose tensors' names start with `name`: a picture's embedding, {n, 1, 1, its width}.
NodeId image_encoder(graph::Builder& builder, const checkpoint::ImageEncoderSpec& spec, const TensorSource& tensors,
                     const ImageTokens& inputs, const std::string& name = "safety_checker");

}  // namespace sfumato::models
