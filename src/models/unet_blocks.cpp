#include "models/unet_blocks.h"

#include <utility>

#include "base/error.h"
#include "models/attention.h"

namespace sfumato::models {
namespace {

using checkpoint::UNetSpec;

NodeId embed(const Module& mlp, NodeId features) {
  return (mlp / "linear_2").linear(mlp.builder().silu((mlp / "linear_1").linear(features)));
}

/// Every residual block starts its use of the embedding with a SiLU, so that is done once, here.
NodeId time_embedding(const Module& root, const UNetSpec& spec, const UNetInputs& inputs) {
  graph::Builder& b = root.builder();
  NodeId time = inputs.time_features;
  if (spec.guidance_features > 0) {
    ensure(inputs.guidance_features.has_value(), "the UNet takes the guidance scale");
    time = b.add(time, (root / "time_embedding.cond_proj").linear(*inputs.guidance_features));
  }
  time = embed(root / "time_embedding", time);
  if (spec.pooled_width > 0) {
    ensure(inputs.pooled && inputs.size_features, "the UNet takes a pooled prompt and a size");
    time = b.add(time, embed(root / "add_embedding", b.concat(*inputs.pooled, *inputs.size_features)));
  }
  return b.silu(time);
}

}  // namespace

UNetBlocks::UNetBlocks(Module root, const UNetSpec& spec, const UNetInputs& inputs)
    : root_(std::move(root)),
      spec_(spec),
      norm_{spec.norm_groups.value, spec.norm_epsilon},
      context_(inputs.context),
      time_(time_embedding(root_, spec, inputs)) {}

std::vector<NodeId> UNetBlocks::encode(NodeId x) const {
  std::vector<NodeId> encoded{x};
  for (int64_t at = 0; at < std::ssize(spec_.down); ++at) {
    const Module level = root_ / "down_blocks" / at;
    for (int64_t index = 0; index < std::ssize(spec_.down[at]); ++index) {
      x = encoded.emplace_back(layer(level, spec_.down[at], index, x));
    }
    if (at + 1 < std::ssize(spec_.down)) x = encoded.emplace_back((level / "downsamplers.0.conv").conv(x, 2));
  }
  for (int64_t index = 0; index < std::ssize(spec_.middle); ++index) {
    x = layer(root_ / "mid_block", spec_.middle, index, x);
  }
  encoded.push_back(x);
  return encoded;
}

NodeId UNetBlocks::decode(std::vector<NodeId> encoded) const {
  graph::Builder& b = root_.builder();
  NodeId x = encoded.back();
  encoded.pop_back();
  for (int64_t at = 0; at < std::ssize(spec_.up); ++at) {
    const Module level = root_ / "up_blocks" / at;
    for (int64_t index = 0; index < std::ssize(spec_.up[at]); ++index) {
      x = layer(level, spec_.up[at], index, b.concat(x, encoded.back()));
      encoded.pop_back();
    }
    if (encoded.empty()) break;
    const Shape next = b.shape(encoded.back());  // Not always double: halving rounded an odd size up.
    x = (level / "upsamplers.0.conv").conv(b.upsample(x, next.height, next.width));
  }
  return activate_and_convolve(root_ / "conv_norm_out", root_ / "conv_out", x, norm_);
}

NodeId UNetBlocks::layer(const Module& level, const checkpoint::UNetLevel& layers, int64_t index, NodeId x) const {
  const checkpoint::UNetLayer& layer = layers[index];
  x = resnet(level / "resnets" / index, x, norm_, time_);
  if (layer.depth == 0 && !layer.has_hollow_transformer) return x;
  return spatial_transformer(level / "attentions" / index, x, context_, layer.depth, layer.heads, norm_.groups);
}

}  // namespace sfumato::models
