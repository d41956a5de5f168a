#pragma once

#include <string_view>

#include "seeded_model.h"

namespace sfumato::seeded {

/// An adapter for a seeded model's UNet and text encoders, which moves each weight by about a quarter of its size. Its
/// rank is 4 on a small model and 32 on one of full size.
///
/// These are for attention and feed-forward layers, and "kohya" numbers SDXL's blocks as the original code does:
/// "kohya", "older" (diffusers' names before PEFT).
/// These are for every layer: "peft" (rsLoRA, with patterns), "peft-dora", "delta" (with biases and norms).
/// So are these, which take turns among their forms and among no DoRA and its two axes: "locon", "loha", "lokr", and
/// "locon-original", which is "locon" under the original code's names.
TensorFile lora(std::string_view model, std::string_view kind, const Options& options = {});

}  // namespace sfumato::seeded
