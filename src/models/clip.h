#pragma once

#include <cstdint>

#include "checkpoint/model_spec.h"
#include "models/module.h"

namespace sfumato::models {

struct ClipLayer {
  int64_t heads = 0;
  checkpoint::Activation activation = checkpoint::Activation::QuickGelu;
  float norm_epsilon = 0;
  /// Text is read from left to right, and a picture all at once.
  bool causal = false;
};

/// One layer of either of CLIP's transformers.
NodeId clip_layer(const Module& layer, const ClipLayer& settings, NodeId x);

}  // namespace sfumato::models
