#pragma once

#include <optional>
#include <string_view>

#include "checkpoint/checkpoint.h"
#include "convert/output.h"
#include "onnx/dialect.h"

namespace sfumato::onnx {

struct Options {
  /// F32 or F16, for arithmetic as well as weights. By default f32, or f16 if there is a provider.
  std::optional<DType> weights;
  /// Whose fused ops to use. With none, only the standard's.
  std::optional<Provider> optimize;
};

/// From "directml" or "cuda", in any letter case. Fails for other words.
Provider parse_provider(std::string_view word);

/// Fails unless this build can write ONNX, and with these options.
void check_options(const Options& options);

/// Writes model.onnx and its weights, in a subfolder for each of the model's networks.
void write_models(const checkpoint::Checkpoint& model, const Options& options, convert::Folder& folder);

}  // namespace sfumato::onnx
