#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/parallel.h"
#include "checkpoint/checkpoint.h"
#include "formats/safetensors.h"
#include "package/manifest.h"

namespace sfumato::package {

/// The type in which all of the model's matrices, filters and tables would be held by default, if there is just one.
std::optional<DType> sole_weight_type(const checkpoint::Checkpoint& model);
bool has_quantised_weights(const checkpoint::Checkpoint& model);

/// Writes the model's tensors under their canonical names and unpacked: a packed layout belongs to one release's
/// templates. Those that are wider than the manifest has them held are narrowed or quantised.
void write_weights(const checkpoint::Checkpoint& model, const Manifest& manifest, Workers& workers,
                   const formats::Sink& sink);
/// Reads the header of such a file.
formats::StoredTensors read_weights(const std::shared_ptr<const ByteSource>& file, const std::string& folder);

}  // namespace sfumato::package
