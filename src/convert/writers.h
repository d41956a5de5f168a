#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/parallel.h"
#include "checkpoint/checkpoint.h"
#include "convert/output.h"
#include "formats/gguf.h"

/// Writes a model in the layouts that other tools read, a piece of a tensor at a time.
namespace sfumato::convert {

struct Job {
  /// With any LoRAs added.
  checkpoint::Checkpoint model;
  /// Its tensors before that, whose types are the ones to keep.
  std::shared_ptr<const TensorSource> originals;
  /// That of its file, some of which is passed on.
  formats::Metadata metadata;
  /// By default, as stored. Q8 and Q4 are for GGUF alone.
  std::optional<DType> weights;
  Workers& workers;
};

void write_safetensors_file(const Job& job, const std::filesystem::path& path, Meter& meter);
/// In ComfyUI's dialect, the UNet alone.
void write_gguf_file(const Job& job, formats::GgufDialect dialect, const std::filesystem::path& path, Meter& meter);
/// Each component's weights. `write_pipeline_files` writes the rest.
void write_diffusers_weights(const Job& job, Folder& folder);

}  // namespace sfumato::convert
