#pragma once

#include <optional>

#include "checkpoint/checkpoint.h"
#include "formats/safetensors.h"

namespace sfumato::package {

/// The type in which all of the model's matrices, filters and tables would be held by default, if there is just one.
std::optional<DType> sole_weight_type(const checkpoint::Checkpoint& model);

/// Writes the model's tensors under their canonical names and unpacked: a packed layout belongs
/// to one release's templates. Those that are wider than they will be `held` are narrowed.
void write_weights(const checkpoint::Checkpoint& model, DType held, const formats::Sink& sink);

}  // namespace sfumato::package
