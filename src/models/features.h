#pragma once

#include <cstdint>
#include <vector>

#include "checkpoint/model_spec.h"

namespace sfumato::models {

// The denoiser's sinusoidal inputs for one image. They are a few hundred numbers, so the host computes them.

/// A time or a size becomes `width` features: the cosines, then the sines, of it times each of these. They fall from 1
/// towards 1/10000.
std::vector<float> sinusoid_frequencies(int64_t width);

std::vector<float> time_features(const checkpoint::UNetSpec& spec, float timestep);

/// What the refiner is usually told of the picture that a prompt describes, and of the negative prompt's.
inline constexpr float kAestheticScore = 6;
inline constexpr float kNegativeAestheticScore = 2.5F;

/// Says that the picture is an uncropped original of this many pixels. Empty if the model does not take a size.
std::vector<float> size_features(const checkpoint::UNetSpec& spec, int64_t height, int64_t width,
                                 float aesthetic_score = kAestheticScore);
/// `scale` is as --cfg-scale counts it, so 1 is no guidance. Empty if the model is not told the scale.
std::vector<float> guidance_features(const checkpoint::UNetSpec& spec, double scale);

}  // namespace sfumato::models
