#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "formats/safetensors.h"

namespace sfumato::checkpoint {

/// Whether a key of a sorted map starts with `prefix`.
bool has_prefix(const auto& map, std::string_view prefix) {
  const auto next = map.lower_bound(prefix);
  return next != map.end() && next->first.starts_with(prefix);
}

/// No list of levels, layers or blocks is longer.
constexpr int64_t kMaxListLength = 128;

/// Tensors whose presence says how a model is sampled.
constexpr std::string_view kVelocityMarker = "v_pred";
constexpr std::string_view kZeroSnrMarker = "ztsnr";

/// What a file calls a tensor or module, and how it holds it.
struct Alias {
  /// OpenCLIP stacks its query, key and value projections in one tensor, and transposes its last projection.
  enum class Form : uint8_t { Whole, FirstThird, SecondThird, LastThird, Transposed };

  std::string name;
  Form form = Form::Whole;
};

/// From diffusers' names within one part of a model to a file's. Asking in this direction means that a tensor which is
/// missing can still be named as the user's file would name it, and that baggage is never looked at.
class Naming {
 public:
  explicit Naming(std::string prefix) : prefix_(std::move(prefix)) {}

  /// What all of the part's tensors start with.
  const std::string& prefix() const { return prefix_; }
  /// Renames a tensor, or a module and all that is in it. The longest match wins; with none, a name is kept.
  void rename(std::string canonical, std::string stored, Alias::Form form = Alias::Form::Whole);
  Alias operator()(std::string_view canonical) const;

 private:
  std::string prefix_;
  std::map<std::string, Alias, std::less<>> rules_;
};

// Each finds a part under any prefix and spelling in use.
std::optional<Naming> find_unet(const formats::StoredTensors& tensors);
std::optional<Naming> find_controlnet(const formats::StoredTensors& tensors);
std::optional<Naming> find_vae(const formats::StoredTensors& tensors);
/// The first or second encoder of a single file.
std::optional<Naming> find_text_encoder(const formats::StoredTensors& tensors, int index);
/// An encoder that has the file to itself.
std::optional<Naming> find_bare_text_encoder(const formats::StoredTensors& tensors);

}  // namespace sfumato::checkpoint
