#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "formats/safetensors.h"

/// ggml's file format, in the two dialects that hold Stable Diffusion models. They differ in how a tensor gets rows of
/// whole blocks: stable-diffusion.cpp quantises only those that have them, and ComfyUI-GGUF stores the others in rows
/// of 256 and records their shapes.
namespace sfumato::formats {

/// Reads the header and checks it against the file's size. Nothing if the file does not start as GGUF does. Recorded
/// shapes are restored, and the metadata that is not a list is kept as text.
std::optional<Archive> read_gguf(const std::shared_ptr<const ByteSource>& file);

enum class GgufDialect : uint8_t { StableDiffusionCpp, ComfyUi };

/// Whether a tensor of this shape can be written in such blocks.
bool can_hold_blocks(GgufDialect dialect, const Dims& dims, BlockType type);

/// Holds no tensor in memory. One whose info has `blocks` produces them, not floats.
void write_gguf(std::span<const TensorToWrite> tensors, const Metadata& metadata, GgufDialect dialect,
                const Sink& sink);

}  // namespace sfumato::formats
