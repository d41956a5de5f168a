#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// Some models differ from their parents in nothing but their weights' values and their names.
#include "checkpoint/model_spec.h"

namespace sfumato::checkpoint {

/// The file's or folder's own name and then, in the Hugging Face cache, its repository's.
std::vector<std::string_view> names_in(std::string_view path);

/// Whether `word`, which is in lower case, is there as a word in any case: "turbo" is in "sd_xl_turbo_1.0" and
/// "dreamshaperXL_v21TurboDPMSDE", but not in "turbofan".
bool mentions(std::string_view name, std::string_view word);

/// The 8 of "sdxl_lightning_8step". A number too large for a distilled model counts steps of training, and is not one.
std::optional<int64_t> steps_in(std::string_view name);

/// Gives a model that has no preset the one that a LoRA's name announces, if any.
void take_preset_from_lora(ModelSpec& spec, std::string_view name);

}  // namespace sfumato::checkpoint
