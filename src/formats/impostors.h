#pragma once

#include <string_view>

#include "base/byte_source.h"

// What turns up under a model's name. Each function fails, saying what the file is instead and what to do.
namespace sfumato::formats {

inline constexpr std::string_view kGiveModel = "Give a .safetensors, .gguf or .ckpt file, or a diffusers folder.";

/// An empty file, a web page or a Git LFS pointer.
void refuse_failed_download(const ByteSource& file);
/// Pickle, zip, ONNX, a picture or text. Call it only for a file that no reader takes.
void refuse_other_format(const ByteSource& file);

}  // namespace sfumato::formats
