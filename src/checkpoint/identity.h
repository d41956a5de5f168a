#pragma once

#include <string>

#include "checkpoint/description.h"
#include "checkpoint/family.h"
#include "checkpoint/sources.h"
#include "checkpoint/verdict.h"

namespace sfumato::checkpoint {

/// What a path holds, going by names and a few shapes.
struct Identity {
  Kind kind = Kind::Unknown;
  /// As in Description.
  std::string label;
  /// Set for a model with a Stable Diffusion UNet, even one that is refused.
  std::optional<Family> family;
};

/// Refuses, by name, whatever is not a text-to-image model of a known family.
Identity identify(const Sources& sources, Verdict& verdict);

/// With its article, to follow "is": "a LoRA". For archives that hold no whole model.
std::string_view describe_fragment(const formats::Archive& archive);

}  // namespace sfumato::checkpoint
