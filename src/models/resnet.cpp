#include "models/resnet.h"

namespace sfumato::models {

NodeId activate_and_convolve(const Module& norm, const Module& conv, NodeId x, GroupNorm settings) {
  return conv.conv(norm.builder().silu(norm.group_norm(x, settings.groups, settings.epsilon)));
}

NodeId resnet(const Module& block, NodeId x, GroupNorm settings, std::optional<NodeId> time) {
  graph::Builder& b = block.builder();
  NodeId h = activate_and_convolve(block / "norm1", block / "conv1", x, settings);
  if (time) h = b.add(h, (block / "time_emb_proj").linear(*time));
  h = activate_and_convolve(block / "norm2", block / "conv2", h, settings);
  return b.add(h, b.shape(x) == b.shape(h) ? x : (block / "conv_shortcut").linear(x));
}

}  // namespace sfumato::models
