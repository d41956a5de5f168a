#include "models/features.h"

#include <algorithm>
#include <cmath>

namespace sfumato::models {
namespace {

/// Cosines, then sines, of `value` times each frequency. The angles are rounded to f32 step by step as in training: at
/// a timestep near 1000, exact ones would differ in the fifth digit.
void append_sinusoids(std::vector<float>& features, float value, int64_t width) {
  const int64_t half = width / 2;
  const size_t first = features.size();
  features.resize(first + width);
  const std::vector<float> frequencies = sinusoid_frequencies(width);
  for (int64_t i = 0; i < half; ++i) {
    const double angle = value * frequencies[i];
    features[first + i] = static_cast<float>(std::cos(angle));
    features[first + half + i] = static_cast<float>(std::sin(angle));
  }
}

}  // namespace

std::vector<float> sinusoid_frequencies(int64_t width) {
  const int64_t half = width / 2;
  std::vector<float> frequencies(half);
  for (int64_t i = 0; i < half; ++i) {
    const float exponent = static_cast<float>(-std::log(10000.0)) * static_cast<float>(i) / static_cast<float>(half);
    frequencies[i] = static_cast<float>(std::exp(static_cast<double>(exponent)));
  }
  return frequencies;
}

std::vector<float> time_features(const checkpoint::UNetSpec& spec, float timestep) {
  std::vector<float> features;
  append_sinusoids(features, timestep, spec.time_features);
  return features;
}

std::vector<float> size_features(const checkpoint::UNetSpec& spec, int64_t height, int64_t width,
                                 float aesthetic_score) {
  const auto rows = static_cast<float>(height);
  const auto columns = static_cast<float>(width);
  // The original's size, the crop's top left corner, and the score or the size to draw.
  const std::vector<float> numbers = spec.takes_aesthetic_score
                                         ? std::vector<float>{rows, columns, 0, 0, aesthetic_score}
                                         : std::vector<float>{rows, columns, 0, 0, rows, columns};
  std::vector<float> features;
  for (const float number : numbers) append_sinusoids(features, number, spec.size_features / spec.size_numbers());
  return features;
}

// Luo et al., "Latent Consistency Models", use another convention than the timestep's: sines come first, and the
// frequencies reach 1/10000.
std::vector<float> guidance_features(const checkpoint::UNetSpec& spec, double scale) {
  const int64_t half = spec.guidance_features / 2;
  const float value = static_cast<float>(scale - 1) * 1000;
  const float step = static_cast<float>(-std::log(10000.0)) / static_cast<float>(std::max<int64_t>(half - 1, 1));
  std::vector<float> features(spec.guidance_features);
  for (int64_t i = 0; i < half; ++i) {
    const double angle = value * static_cast<float>(std::exp(static_cast<double>(static_cast<float>(i) * step)));
    features[i] = static_cast<float>(std::sin(angle));
    features[half + i] = static_cast<float>(std::cos(angle));
  }
  return features;
}

}  // namespace sfumato::models
