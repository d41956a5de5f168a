#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

// This shares nothing with the product's reading of checkpoints, so that each is a check on the other.
namespace sfumato::seeded {

enum class Family : uint8_t { Sd1, Sd2, Sdxl };

struct TextArchitecture {
  int64_t width, layers, heads, hidden;
  bool open_clip;
};

struct Level {
  int64_t width, layers, depth, heads;
};

struct Architecture {
  std::string name;
  Family family;
  bool predicts_v = false;
  int64_t native_size;
  std::vector<TextArchitecture> texts;
  std::vector<Level> levels;
  int64_t size_features = 0;  ///< For each of SDXL's six numbers.
  std::vector<int64_t> vae_widths;
  int64_t vae_layers;
  int64_t norm_groups = 32;

  int64_t context_width() const;
  int64_t added_width() const { return texts.back().width + 6 * size_features; }
};

const std::vector<Architecture>& architectures();
const Architecture& architecture_named(std::string_view name);

/// One tensor of a diffusers folder, and where a single file has it.
struct Weight {
  /// How a single file stores it. The three projections of OpenCLIP's attention follow each other under one name.
  enum class Storage : uint8_t { Same, AsFilter, Stacked, Transposed };

  std::string part;  ///< The subfolder.
  std::string name;
  std::string original_name;
  Dims dims;
  float mean = 0;
  float deviation = 0;
  Storage storage = Storage::Same;
  bool in_folder = true;
};

std::vector<Weight> weights_of(const Architecture& architecture);
/// A diffusers folder's JSON files, by relative path.
std::map<std::string, std::string> configs_of(const Architecture& architecture);

}  // namespace sfumato::seeded
