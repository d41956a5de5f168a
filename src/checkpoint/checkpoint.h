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
  /// As `vae`, for --unet, --text-encoder and --text-encoder-2.
  std::string unet;
  std::string text_encoder;
  std::string text_encoder_2;
  /// --zero-terminal-snr
  std::optional<bool> zero_terminal_snr;
  /// --no-safety-checker leaves a folder's unopened.
  bool safety_checker = true;
};

/// A model that can be drawn with: every tensor that `spec` implies is there, in floating point and the right shape.
struct Checkpoint {
  ModelSpec spec;
  /// Whatever the files call them, tensors have diffusers' names after "unet.", "vae.", "text_encoder." or
  /// "text_encoder_2.", without "text_model.". A 1x1 filter is a matrix. This keeps the files open.
  std::shared_ptr<const TensorSource> tensors;
  /// Why the spec has no VAE encoder, and the fix. Text to image needs none.
  std::string encoder_problem;

  /// Fails with that, unless there is one.
  void require_encoder() const;
};

/// As a Checkpoint. Tensors have diffusers' names after the spec's `name`.
struct ControlNet {
  ControlNetSpec spec;
  std::shared_ptr<const TensorSource> tensors;
};

/// Opens a single file or a diffusers folder, reading only headers and configs. Fails with the cause and the fix for
/// anything that would not be drawn as its makers meant. `path` may be empty if `overrides` gives every part.
Checkpoint open(const Files& files, const std::string& path, const Overrides& overrides = {});

/// Opens a ControlNet's file or folder likewise, and also fails unless it suits `model`. Those that are to share a
/// graph or a store of weights each need a `name` of their own.
ControlNet open_controlnet(const Files& files, const std::string& path, const ModelSpec& model,
                           const std::string& name = "controlnet");

}  // namespace sfumato::checkpoint
