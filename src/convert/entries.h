#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.h"

/// The names and shapes that other tools expect a model's tensors to have.
namespace sfumato::convert {

/// One tensor of a file that is to be written.
struct Entry {
  std::string name;
  Dims dims;
  /// The model's tensors, whose rows are stacked in this order. None for a marker.
  std::vector<std::string> tensors;
  bool transposed = false;
};

/// Of the blocks of a UNet that has had some distilled away.
enum class Numbering : uint8_t {
  /// Straight through, as the original code, diffusers and ComfyUI have it.
  Dense,
  /// Each keeps the number that it had in its parent, as stable-diffusion.cpp has it.
  AsInParent,
};

/// A whole checkpoint as the original Stable Diffusion code names it, with markers for how it is sampled.
std::vector<Entry> checkpoint_entries(const checkpoint::Checkpoint& model, Numbering numbering);
/// Its UNet alone, without the prefix.
std::vector<Entry> bare_unet_entries(const checkpoint::Checkpoint& model);
/// One component of a diffusers folder, such as "unet".
std::vector<Entry> component_entries(const checkpoint::Checkpoint& model, std::string_view component);

}  // namespace sfumato::convert
