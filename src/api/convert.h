#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/facilities.h"
#include "formats/gguf.h"

namespace sfumato::api {

enum class ModelFormat : uint8_t { Safetensors, Diffusers, Gguf, Onnx };

/// As `--format` spells it.
std::string_view name_of(ModelFormat format);
ModelFormat parse_model_format(std::string_view text);
formats::GgufDialect parse_gguf_dialect(std::string_view text);

struct Conversion {
  /// A file, or for diffusers and ONNX a folder, which must be new or empty or hold just a model.
  std::filesystem::path output;
  /// By default, as the output's name ends.
  std::optional<ModelFormat> format;
  /// To be added to the weights.
  std::vector<pipeline::Lora> loras;
  /// For GGUF. By default, stable-diffusion.cpp's.
  std::optional<formats::GgufDialect> dialect;
  /// For ONNX, the provider whose fused ops are to be used.
  std::optional<std::string> optimize;
  /// Is told how many bytes have been written, and of how many.
  std::function<void(uint64_t bytes, uint64_t total)> written;
};

struct Converted {
  std::filesystem::path output;
  ModelFormat format = ModelFormat::Safetensors;
  checkpoint::ModelSpec spec;
  uint64_t bytes = 0;
  double seconds = 0;
  uint64_t peak_memory_bytes = 0;
};

/// Writes the model that `options` name in another format, whole or not at all, with `options.weights` as the type of
/// its weights. Fails before any work if that would change a file that is being read.
Converted convert_model(const Options& options, const Conversion& conversion, const Listener& listener = {},
                        const Facilities& facilities = all_facilities());

}  // namespace sfumato::api
