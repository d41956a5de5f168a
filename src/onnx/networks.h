#pragma once

#include "checkpoint/checkpoint.h"
#include "onnx/dialect.h"
#include "onnx/model.h"

// A pipeline's networks, with the inputs and outputs that optimum's and diffusers' pipelines expect. Each is named
// after its folder.
namespace sfumato::onnx {

Model text_encoder_model(const checkpoint::Checkpoint& model, const checkpoint::TextEncoderSpec& spec,
                         const Dialect& dialect);
Model unet_model(const checkpoint::Checkpoint& model, const Dialect& dialect);
Model vae_encoder_model(const checkpoint::Checkpoint& model, const Dialect& dialect);
Model vae_decoder_model(const checkpoint::Checkpoint& model, const Dialect& dialect);

}  // namespace sfumato::onnx
