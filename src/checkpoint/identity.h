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

/// Refuses, by name, whatever is not a model of a known family.
Identity identify(const Sources& sources, Verdict& verdict);

/// Of a UNet, or of a ControlNet's copy of one.
Family family_of(const Part& unet, bool has_two_text_encoders = false);

/// With its article, to follow "is": "a LoRA".
std::string_view describe_fragment(const formats::Archive& archive);

}  // namespace sfumato::checkpoint
