#pragma once

#include <cstdint>
#include <optional>

#include "models/module.h"

namespace sfumato::models {

struct GroupNorm {
  int64_t groups;
  float epsilon;
};

/// Norm, SiLU, then a 3x3 convolution: the unit that residual blocks and both models' last layers are made of.
NodeId activate_and_convolve(const Module& norm, const Module& conv, NodeId x, GroupNorm settings);

/// A residual block. `time` is the UNet's embedding, after its SiLU.
NodeId resnet(const Module& block, NodeId x, GroupNorm settings, std::optional<NodeId> time = std::nullopt);

}  // namespace sfumato::models
