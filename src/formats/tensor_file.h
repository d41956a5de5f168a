#pragma once

#include <memory>

#include "formats/archive.h"

namespace sfumato::formats {

/// The table of contents of a safetensors file, a GGUF file or one that PyTorch saved, told apart by content and not by
/// name. Fails, saying what the file is, if it is anything else.
Archive read_tensor_file(const std::shared_ptr<const ByteSource>& file);

}  // namespace sfumato::formats
