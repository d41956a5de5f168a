#include "models/unet.h"

#include <vector>

#include "base/error.h"
#include "models/attention.h"
#include "models/resnet.h"

namespace sfumato::models {
namespace {

NodeId embed(const Module& mlp, NodeId features) {
  return (mlp / "linear_2").linear(mlp.builder().silu((mlp / "linear_1").linear(features)));
}

/// Every residual block starts its use of the embedding with a SiLU, so that is done once, here.
NodeId time_embedding(const Module& root, const UNetInputs& inputs) {
  graph::Builder& b = root.builder();
  NodeId time = embed(root / "time_embedding", inputs.time_features);
  if (inputs.pooled) time = b.add(time, embed(root / "add_embedding", b.concat(*inputs.pooled, *inputs.size_features)));
  return b.silu(time);
}

}  // namespace

NodeId unet(graph::Builder& builder, const checkpoint::UNetSpec& spec, const TensorSource& tensors,
            const UNetInputs& inputs) {
  const bool takes_pooled = spec.pooled_width > 0;
  ensure(inputs.pooled.has_value() == takes_pooled && inputs.size_features.has_value() == takes_pooled,
         "the UNet's pooled prompt and size must be given exactly when it takes them");
  const Module root(builder, tensors, "unet");
  const GroupNorm norm{spec.norm_groups.value, spec.norm_epsilon};
  const NodeId time = time_embedding(root, inputs);

  const auto layer = [&](const Module& level, const checkpoint::UNetLevel& layers, int64_t index, NodeId x) {
    const auto& [width, depth, heads] = layers[index];
    x = resnet(level / "resnets" / index, x, norm, time);
    return depth == 0 ? x
                      : spatial_transformer(level / "attentions" / index, x, inputs.context, depth, heads, norm.groups);
  };

  NodeId x = (root / "conv_in").conv(inputs.latent);
  std::vector<NodeId> skips{x};
  for (int64_t at = 0; at < std::ssize(spec.down); ++at) {
    const Module level = root / "down_blocks" / at;
    for (int64_t index = 0; index < std::ssize(spec.down[at]); ++index) {
      x = skips.emplace_back(layer(level, spec.down[at], index, x));
    }
    if (at + 1 < std::ssize(spec.down)) x = skips.emplace_back((level / "downsamplers.0.conv").conv(x, 2));
  }

  for (int64_t index = 0; index < std::ssize(spec.middle); ++index)
    x = layer(root / "mid_block", spec.middle, index, x);

  for (int64_t at = 0; at < std::ssize(spec.up); ++at) {
    const Module level = root / "up_blocks" / at;
    for (int64_t index = 0; index < std::ssize(spec.up[at]); ++index) {
      x = layer(level, spec.up[at], index, builder.concat(x, skips.back()));
      skips.pop_back();
    }
    if (skips.empty()) break;
    const Shape next = builder.shape(skips.back());  // Not always double: halving rounded an odd size up.
    x = (level / "upsamplers.0.conv").conv(builder.upsample(x, next.height, next.width));
  }
  return activate_and_convolve(root / "conv_norm_out", root / "conv_out", x, norm);
}

}  // namespace sfumato::models
