#include "models/controlnet.h"

#include "models/unet_blocks.h"

namespace sfumato::models {
namespace {

/// Brings the hint to the size and width of the UNet's first image.
NodeId embed_hint(const Module& net, NodeId hint, int64_t halvings) {
  graph::Builder& b = net.builder();
  NodeId x = b.silu((net / "conv_in").conv(hint));
  for (int64_t at = 0; at < halvings; ++at) {
    x = b.silu((net / "blocks" / (2 * at)).conv(x));
    x = b.silu((net / "blocks" / (2 * at + 1)).conv(x, 2));
  }
  return (net / "conv_out").conv(x);
}

}  // namespace

std::vector<NodeId> controlnet(graph::Builder& builder, const checkpoint::ControlNetSpec& spec,
                               const TensorSource& tensors, const UNetInputs& inputs, NodeId hint) {
  const Module root(builder, tensors, spec.name);
  const UNetBlocks blocks(root, spec.copy, inputs);
  const NodeId condition = embed_hint(root / "controlnet_cond_embedding", hint, spec.hint_halvings);
  std::vector<NodeId> residuals = blocks.encode(builder.add((root / "conv_in").conv(inputs.latent), condition));

  // The paper's "zero convolutions", which is how they start their training.
  const int64_t middle = std::ssize(residuals) - 1;
  for (int64_t at = 0; at < middle; ++at) residuals[at] = (root / "controlnet_down_blocks" / at).linear(residuals[at]);
  residuals[middle] = (root / "controlnet_mid_block").linear(residuals[middle]);
  return residuals;
}

}  // namespace sfumato::models
