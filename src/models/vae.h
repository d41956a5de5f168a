#pragma once

#include "base/tensor_source.h"
#include "checkpoint/model_spec.h"
#include "graph/builder.h"

namespace sfumato::models {

/// From RGB whose sides are multiples of `factor()`, with black as -1 and white as 1, to a normal distribution over
/// latents: `latent_channels` means, then as many logarithms of variances, unclamped. A sample of it is yet to be
/// multiplied by the spec's `latent_scale`.
graph::NodeId vae_encoder(graph::Builder& builder, const checkpoint::VaeSpec& spec, const TensorSource& tensors,
                          graph::NodeId image);

/// From a latent {n, height, width, latent_channels}, already divided by the spec's `latent_scale`, to RGB at
/// `factor()` times the size. Black is -1 and white 1, unclamped.
graph::NodeId vae_decoder(graph::Builder& builder, const checkpoint::VaeSpec& spec, const TensorSource& tensors,
                          graph::NodeId latent);

}  // namespace sfumato::models
