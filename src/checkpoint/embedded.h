#pragma once

#include <string_view>

#include "checkpoint/config.h"
#include "formats/archive.h"

// What `convert` records in the files that it writes, so that they are drawn as their sources were. docs/convert.md
// describes it. These names are stored, and never change.
namespace sfumato::checkpoint {

constexpr int kConvertedFormat = 1;

// Metadata.
constexpr const char* kFormatKey = "sfumato.format";
constexpr const char* kPresetKey = "sfumato.preset";
constexpr const char* kPresetStepsKey = "sfumato.preset_steps";
/// Before the name of a folder's component, or "model_index". The value is the JSON that a folder would have there.
constexpr const char* kConfigKey = "sfumato.config.";

/// In a scheduler's config, the class that was written only because diffusers needs one.
constexpr const char* kStandInKey = "_sfumato_stand_in";

/// Absent unless the archive has one of that name.
Config embedded_config(const formats::Archive& archive, std::string_view name);

}  // namespace sfumato::checkpoint
