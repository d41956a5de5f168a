#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "checkpoint/checkpoint.h"

// What the trainers call an adapter's tensors, and the modules that they change.
namespace sfumato::adapters {

/// What a tensor is to its module's update.
enum class Role : uint8_t {
  Up,
  Core,
  Down,
  UpBias,
  HadamardUp1,
  HadamardCore1,
  HadamardDown1,
  HadamardUp2,
  HadamardCore2,
  HadamardDown2,
  KroneckerWhole1,
  KroneckerUp1,
  KroneckerDown1,
  KroneckerWhole2,
  KroneckerUp2,
  KroneckerCore2,
  KroneckerDown2,
  Difference,
  BiasDifference,
  Alpha,
  Scale,
  /// Along the axis that its shape tells.
  Magnitudes,
  RowMagnitudes,
};

struct TensorName {
  std::string_view module;
  Role role;
  /// "kohya", "PEFT" or "older diffusers"; empty for a role that they share.
  std::string_view dialect;
};

/// Nothing if the name has no role that is known.
std::optional<TensorName> parse_tensor_name(std::string_view name);

struct ModuleName {
  /// "unet", "text_encoder" or "text_encoder_2".
  std::string_view part;
  /// What follows the part, as the file spells it.
  std::string_view path;
};

ModuleName parse_module_name(std::string_view module);

/// Finds a model's modules by any of their names. kohya's turn dots into underscores, which cannot be undone, so this
/// does the same to the model's own.
class ModuleIndex {
 public:
  explicit ModuleIndex(const checkpoint::Checkpoint& model);

  /// Its canonical name, or null.
  const std::string* find(const ModuleName& name) const;

 private:
  std::map<std::string, std::string> modules_;
};

}  // namespace sfumato::adapters
