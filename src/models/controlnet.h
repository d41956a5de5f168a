#pragma once

#include <vector>

#include "models/unet.h"

namespace sfumato::models {

/// Zhang et al., "Adding Conditional Control to Text-to-Image Diffusion Models". Of `inputs`, which are the UNet's, it
/// reads the latent, the time, the prompt and the size. `hint` is RGB from 0 to 1 at the picture's size, with a batch
/// of one or the latent's. Returns the UNet's `residuals` at full strength; those of several ControlNets add up.
std::vector<graph::NodeId> controlnet(graph::Builder& builder, const checkpoint::ControlNetSpec& spec,
                                      const TensorSource& tensors, const UNetInputs& inputs, graph::NodeId hint);

}  // namespace sfumato::models
