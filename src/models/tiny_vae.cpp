#include "models/tiny_vae.h"

namespace sfumato::models {
namespace {

/// The decoder softly limits its input to this.
constexpr float kLatentMagnitude = 3;

NodeId block(const Module& module, NodeId x) {
  graph::Builder& b = module.builder();
  NodeId h = b.relu((module / "conv.0").conv(x));
  h = b.relu((module / "conv.2").conv(h));
  return b.relu(b.add((module / "conv.4").conv(h), x));
}

}  // namespace

NodeId tiny_encoder(const Module& layers, const checkpoint::VaeSpec& spec, NodeId image) {
  int64_t next = 0;
  NodeId x = layers.builder().affine(image, 0.5F, 0.5F);
  for (size_t level = 0; level < spec.down.size(); ++level) {
    x = (layers / next++).conv(x, /*stride=*/level == 0 ? 1 : 2);
    for (size_t index = 0; index < spec.down[level].size(); ++index) x = block(layers / next++, x);
  }
  return (layers / next).conv(x);
}

NodeId tiny_decoder(const Module& layers, const checkpoint::VaeSpec& spec, NodeId latent) {
  graph::Builder& b = layers.builder();
  NodeId x = b.affine(b.tanh(b.affine(latent, 1 / kLatentMagnitude)), kLatentMagnitude);
  int64_t next = 0;
  for (size_t level = 0; level < spec.up.size(); ++level) {
    // A ReLU or an upsampling has a number in the list too.
    if (level == 0) {
      x = b.relu((layers / next).conv(x));
    } else {
      x = (layers / (next + 1)).conv(b.upsample(x, 2 * b.shape(x).height, 2 * b.shape(x).width));
    }
    next += 2;
    for (size_t index = 0; index < spec.up[level].size(); ++index) x = block(layers / next++, x);
  }
  return b.affine((layers / next).conv(x), 2, -1);
}

}  // namespace sfumato::models
