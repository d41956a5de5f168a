#pragma once

#include "base/tensor_source.h"
#include "checkpoint/model_spec.h"
#include "graph/builder.h"

namespace sfumato::models {

/// From a latent {n, height, width, latent_channels}, already divided by the spec's `latent_scale`, to RGB at
/// `factor()` times the size. Black is -1 and white 1, unclamped.
graph::NodeId vae_decoder(graph::Builder& builder, const checkpoint::VaeSpec& spec, const TensorSource& tensors,
                          graph::NodeId latent);

}  // namespace sfumato::models
