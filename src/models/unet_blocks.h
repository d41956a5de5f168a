#pragma once

#include <cstdint>
#include <vector>

#include "models/module.h"
#include "models/resnet.h"
#include "models/unet.h"

namespace sfumato::models {

/// The blocks under `root`, conditioned on the time and the prompt. A UNet has them all, and a ControlNet a copy of
/// those down to the middle.
class UNetBlocks {
 public:
  UNetBlocks(Module root, const checkpoint::UNetSpec& spec, const UNetInputs& inputs);

  /// From the first convolution's result. Returns each skip connection, and then the middle's result.
  std::vector<NodeId> encode(NodeId x) const;
  /// From those to the prediction.
  NodeId decode(std::vector<NodeId> encoded) const;

 private:
  NodeId layer(const Module& level, const checkpoint::UNetLevel& layers, int64_t index, NodeId x) const;

  Module root_;
  const checkpoint::UNetSpec& spec_;
  GroupNorm norm_;
  NodeId context_;
  NodeId time_;
};

}  // namespace sfumato::models
