#pragma once

#include <optional>
#include <vector>

#include "base/tensor_source.h"
#include "checkpoint/model_spec.h"
#include "graph/builder.h"

namespace sfumato::models {

/// All have the same batch.
struct UNetInputs {
  graph::NodeId latent = 0;         ///< {n, height, width, out_channels}, of any height and width.
  graph::NodeId time_features = 0;  ///< {n, 1, 1, time_features}
  graph::NodeId context = 0;        ///< {n, 1, tokens, context_width}, with any number of tokens.
  /// Given when the spec's `pooled_width` is not zero.
  std::optional<graph::NodeId> pooled;         ///< {n, 1, 1, pooled_width}
  std::optional<graph::NodeId> size_features;  ///< {n, 1, 1, size_features}
  /// Given when the spec's `guidance_features` is not zero.
  std::optional<graph::NodeId> guidance_features;  ///< {n, 1, 1, guidance_features}
  /// Given when the spec `inpaints()`: the mask, which is 1 where to repaint, then the scaled latent of the picture
  /// with that part grey.
  std::optional<graph::NodeId> mask_and_picture;  ///< {n, height, width, 1 + out_channels}
  /// None, or what to add to each skip connection and then to the middle's result: see `controlnet`.
  std::vector<graph::NodeId> residuals;
};

/// The shapes of those residuals.
std::vector<Shape> residual_shapes(const checkpoint::UNetSpec& spec, const Shape& latent);

/// The denoiser of Rombach et al., "High-Resolution Image Synthesis with Latent Diffusion Models". Returns its
/// prediction, {n, height, width, out_channels}.
graph::NodeId unet(graph::Builder& builder, const checkpoint::UNetSpec& spec, const TensorSource& tensors,
                   const UNetInputs& inputs);

}  // namespace sfumato::models
