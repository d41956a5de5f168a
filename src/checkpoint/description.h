#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "checkpoint/checkpoint.h"
#include "formats/safetensors.h"

namespace sfumato::checkpoint {

enum class Kind : uint8_t { Model, Lora, ControlNet, Vae, TextEncoder, Embedding, Unknown, Upscaler, SafetyChecker };

/// "model", "lora", "controlnet", "vae", "text-encoder", "embedding", "unknown", "upscaler" or "safety-checker".
std::string_view name_of(Kind kind);

struct PartSummary {
  /// "unet", "transformer", "text_encoder", "text_encoder_2", "vae", "ema" or "other"; for a file that is not a model,
  /// its kind.
  std::string name;
  int64_t tensors = 0;
  int64_t parameters = 0;
  uint64_t bytes = 0;
  /// The one with most parameters first.
  std::vector<DType> dtypes;
  /// The same by name, but with blocks, such as "q8_0", in place of the F32 that they are read as.
  std::vector<std::string> stored_types;
};

/// A line that `inspect` shows, such as {"rank", "32"}. The name is in snake case, since it is also a key in JSON.
struct Detail {
  std::string name;
  std::string value;
};

/// What a file or folder is, whether or not Sfumato can draw with it.
struct Description {
  Kind kind = Kind::Unknown;
  /// "safetensors", "gguf", "pytorch", "diffusers" or "package".
  std::string format;
  /// A ModelSpec's family, or another such as "sd3" or "flux". For an adapter, the one it is for. May be empty.
  std::string family;
  std::vector<PartSummary> parts;
  std::map<std::string, std::string, std::less<>> metadata;
  /// For models with a Stable Diffusion UNet. If there is a `problem`, parts of it may be empty.
  std::optional<ModelSpec> spec;
  /// The message that `open` would fail with, or empty.
  std::string problem;
  /// Whatever else there is to say about a file of this kind.
  std::vector<Detail> details;
};

/// For tensors that have their canonical names, which start with their part's.
std::vector<PartSummary> summarize_by_prefix(const formats::StoredTensors& tensors);

/// What sets a model apart from the plain ones of its family.
std::vector<Detail> details_of(const ModelSpec& spec);

/// Fails only if the files cannot be read: missing, truncated, or not of tensors.
Description describe(const Files& files, const std::string& path, const Overrides& overrides = {});

}  // namespace sfumato::checkpoint
