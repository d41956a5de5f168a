#pragma once

#include <cstdint>

#include "checkpoint/checkpoint.h"
#include "convert/output.h"

namespace sfumato::convert {

/// Whose pipeline a folder is for. ONNX has vae_encoder and vae_decoder in place of vae.
enum class Layout : uint8_t { Diffusers, Onnx };

/// Writes all of a pipeline's folder but its weights: each component's config.json, the scheduler, the tokenizers, the
/// safety checker's feature extractor and, last, model_index.json.
void write_pipeline_files(const checkpoint::Checkpoint& model, Layout layout, Folder& folder);

}  // namespace sfumato::convert
