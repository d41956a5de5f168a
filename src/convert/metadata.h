#pragma once

#include "checkpoint/checkpoint.h"
#include "formats/archive.h"

/// What a written file says of itself. `source` is the metadata of the file that the model came from.
namespace sfumato::convert {

/// diffusers and transformers refuse a safetensors file that has metadata, but not this.
inline formats::Metadata torch_metadata() { return {{"format", "pt"}}; }

/// The format's version, the source's title, author and licence, and the preset: all that no config has a place for.
formats::Metadata sampling_metadata(const checkpoint::ModelSpec& spec, const formats::Metadata& source);
/// That, and what a folder would say of the UNet and its noise.
formats::Metadata unet_metadata(const checkpoint::Checkpoint& model, const formats::Metadata& source);
/// That, and what it would say of the other parts.
formats::Metadata checkpoint_metadata(const checkpoint::Checkpoint& model, const formats::Metadata& source);

}  // namespace sfumato::convert
