#pragma once

#include "checkpoint/checkpoint.h"
#include "onnx/dialect.h"
#include "onnx/model.h"

namespace sfumato::onnx {

/// As diffusers' ONNX pipeline calls it: from what the feature extractor made of some pictures, and the pictures, to
/// which are flagged, and the pictures with those made black. The model must have a safety checker.
Model safety_checker_model(const checkpoint::Checkpoint& model, const Dialect& dialect);

}  // namespace sfumato::onnx
