#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/shape.h"

namespace sfumato::pipeline {

/// Whose picture a seed gives.
enum class Rng : uint8_t {
  Cpu,   ///< torch's CPU generator, as in diffusers and ComfyUI.
  Cuda,  ///< torch's CUDA generator, as AUTOMATIC1111 emulates it.
};

/// One image's stream of standard normal numbers.
class NoiseSource {
 public:
  virtual ~NoiseSource() = default;

  /// What one call of `torch.randn` gives for a tensor of this many elements.
  virtual void fill(std::span<float> out) = 0;
  /// The same for one image of `shape`: drawn channel by channel as torch lays it out, and stored channels last.
  void fill_image(const Shape& shape, std::span<float> out);
};

std::unique_ptr<NoiseSource> make_noise_source(Rng rng, uint64_t seed);

}  // namespace sfumato::pipeline
