#pragma once

#include <memory>
#include <optional>

#include "formats/archive.h"

namespace sfumato::formats {

/// The table of contents of what `torch.save` wrote, as a zip archive or in the form from before version 1.6. Nothing
/// if the file is neither. Only the pickle is read, and only as data.
std::optional<Archive> read_torch_file(const std::shared_ptr<const ByteSource>& file);

}  // namespace sfumato::formats
