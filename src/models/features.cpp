#include "models/features.h"

#include <array>
#include <cmath>

namespace sfumato::models {
namespace {

/// Cosines, then sines, of `value` at frequencies from 1 down towards 1/10000. The angles are rounded to f32 step by
/// step as in training: at a timestep near 1000, exact ones would differ in the fifth digit.
void append_sinusoids(std::vector<float>& features, float value, int64_t width) {
  const int64_t half = width / 2;
  const size_t first = features.size();
  features.resize(first + width);
  for (int64_t i = 0; i < half; ++i) {
    const float exponent = static_cast<float>(-std::log(10000.0)) * static_cast<float>(i) / static_cast<float>(half);
    const double angle = value * static_cast<float>(std::exp(static_cast<double>(exponent)));
    features[first + i] = static_cast<float>(std::cos(angle));
    features[first + half + i] = static_cast<float>(std::sin(angle));
  }
}

}  // namespace

std::vector<float> time_features(const checkpoint::UNetSpec& spec, float timestep) {
  std::vector<float> features;
  append_sinusoids(features, timestep, spec.time_features);
  return features;
}

std::vector<float> size_features(const checkpoint::UNetSpec& spec, int64_t height, int64_t width) {
  // The original's size, the crop's top left corner, and the size to draw.
  const std::array<int64_t, 6> numbers{height, width, 0, 0, height, width};
  std::vector<float> features;
  for (const int64_t number : numbers) {
    append_sinusoids(features, static_cast<float>(number), spec.size_features / std::ssize(numbers));
  }
  return features;
}

}  // namespace sfumato::models
