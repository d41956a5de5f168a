#pragma once

#include "checkpoint/model_spec.h"
#include "models/module.h"

namespace sfumato::models {

// Bohan's "Tiny AutoEncoder for Stable Diffusion". Each takes the list of its layers. Black is -1 and white 1.

NodeId tiny_encoder(const Module& layers, const checkpoint::VaeSpec& spec, NodeId image);
NodeId tiny_decoder(const Module& layers, const checkpoint::VaeSpec& spec, NodeId latent);

}  // namespace sfumato::models
