#pragma once

#include "checkpoint/checkpoint.h"
#include "convert/configs.h"
#include "convert/output.h"

namespace sfumato::convert {

/// Writes all of a pipeline's folder but its weights: each component's config.json, the scheduler, the tokenizers, the
/// safety checker's feature extractor and, last, model_index.json.
void write_pipeline_files(const checkpoint::Checkpoint& model, Layout layout, Folder& folder);

}  // namespace sfumato::convert
