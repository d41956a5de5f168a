#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

// This shares nothing with the product's reading of checkpoints, so that each is a check on the other.
namespace sfumato::seeded {

enum class Family : uint8_t { Sd1, Sd2, Sdxl, Refiner };

struct TextArchitecture {
  int64_t width, layers, heads, hidden;
  bool open_clip;
};

/// The depth of a transformer that has been pruned to its norm and two projections.
constexpr int64_t kHollow = -1;

struct Level {
  int64_t width, layers, depth, heads;
};

enum class Middle : uint8_t { Whole, OneBlock, None };

struct Architecture {
  std::string name;
  Family family;
  bool predicts_v = false;
  int64_t native_size;
  std::vector<TextArchitecture> texts;
  std::vector<Level> levels;
  int64_t size_features = 0;  ///< For each of SDXL's six numbers, or the refiner's five.
  std::vector<int64_t> vae_widths;
  int64_t vae_layers;
  int64_t norm_groups = 32;

  bool inpaints = false;
  int64_t guidance_features = 0;
  Middle middle = Middle::Whole;
  /// If not zero, the depth of a middle whose level has no transformers.
  int64_t deep_middle = 0;
  /// If not empty, each layer's depth on the way up, in the order that they run.
  std::vector<std::vector<int64_t>> up_depths;
  /// Its single file is as diffusers' conversion script leaves one, which takes every UNet for SD 1.5's.
  bool converted_as_sd15 = false;
  /// If not empty, this is not the model but a ControlNet for it.
  std::vector<int64_t> hint_widths;

  bool is_xl() const { return family == Family::Sdxl || family == Family::Refiner; }
  bool is_controlnet() const { return !hint_widths.empty(); }
  int64_t context_width() const;
  int64_t added_width() const { return texts.back().width + (family == Family::Refiner ? 5 : 6) * size_features; }
  int64_t middle_depth() const;
  /// What follows "text_encoder" and "tokenizer" in the names of an encoder's subfolders.
  std::string text_suffix(size_t index) const { return index == 0 && family != Family::Refiner ? "" : "_2"; }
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
