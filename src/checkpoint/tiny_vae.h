#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "checkpoint/part_reader.h"

namespace sfumato::checkpoint {

/// A TAESD that stands beside a model's own VAE. Its tensors have diffusers' names after "vae.".
struct TinyVae {
  VaeSpec spec;
  std::shared_ptr<const TensorSource> tensors;
  /// A warning, if its name says that it is for another family. Nothing else tells SD's from SDXL's.
  std::string doubt;
};

/// Opens a file or folder. Fails, naming `flag`, unless it holds a tiny decoder for latents like `model`'s.
TinyVae open_tiny_vae(const Files& files, const std::string& path, const ModelSpec& model, std::string_view flag);

/// A decoder under diffusers' names, the original's or ComfyUI's.
std::optional<Naming> find_tiny_vae(const formats::StoredTensors& tensors);
/// Takes its encoder too, if it has one.
VaeSpec read_tiny_vae(PartReader& reader, const Config& config, Verdict& verdict);

}  // namespace sfumato::checkpoint
