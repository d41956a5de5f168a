#pragma once

#include "base/tensor_source.h"
#include "formats/safetensors.h"
#include "onnx/model.h"

namespace sfumato::onnx {

/// Streams the model's weights file, holding at most one matrix at a time. Fails if a weight is not finite in its type.
void write_weights(const Model& model, const TensorSource& tensors, const formats::Sink& sink);

}  // namespace sfumato::onnx
