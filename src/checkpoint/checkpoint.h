#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/tensor_source.h"
#include "checkpoint/files.h"
#include "checkpoint/model_spec.h"

namespace sfumato::checkpoint {

/// What the user said, which beats what the files say.
struct Overrides {
  /// A VAE's file or folder, or another model to take it from. Empty keeps the model's own.
  std::string vae;
  std::optional<Prediction> prediction;
  std::optional<Preset> preset;
};

/// A model that can be drawn with: every tensor that `spec` implies is there, in floating point and the right shape.
struct Checkpoint {
  ModelSpec spec;
  /// Whatever the files call them, tensors have diffusers' names after "unet.", "vae.", "text_encoder." or
  /// "text_encoder_2.", without "text_model.". A 1x1 filter is a matrix. This keeps the files open.
  std::shared_ptr<const TensorSource> tensors;
};

/// Opens a safetensors file or a diffusers folder, reading only headers and configs. Fails with the cause and the fix
/// for anything that would not be drawn as its makers meant.
Checkpoint open(const Files& files, const std::string& path, const Overrides& overrides = {});

}  // namespace sfumato::checkpoint
