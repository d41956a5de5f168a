#pragma once

#include <cstdint>
#include <vector>

#include "checkpoint/model_spec.h"

namespace sfumato::models {

// The denoiser's sinusoidal inputs for one image. They are a few hundred numbers, so the host computes them.

std::vector<float> time_features(const checkpoint::UNetSpec& spec, float timestep);
/// Says that the picture is an uncropped original of this many pixels. Empty if the model does not take a size.
std::vector<float> size_features(const checkpoint::UNetSpec& spec, int64_t height, int64_t width);

}  // namespace sfumato::models
