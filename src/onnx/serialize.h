#pragma once

#include <string>

#include "onnx/model.h"

namespace sfumato::onnx {

/// The bytes of its model.onnx. Defined only in a build with SFUMATO_HAS_PROTOBUF.
std::string serialize(const Model& model);

}  // namespace sfumato::onnx
