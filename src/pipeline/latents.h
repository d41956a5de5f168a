#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "pipeline/noise.h"
#include "pipeline/sampler.h"
#include "pipeline/stage.h"

namespace sfumato::pipeline {

/// A batch of latents being sampled: the registers on the device, and each image's stream of noise.
class Latents {
 public:
  /// `mix` runs the `mix_graph`. Image i of the batch has the seed `first_seed` + i.
  Latents(runtime::Device& device, Runner& mix, const Shape& shape, Rng rng, uint64_t first_seed, double initial_scale);

  /// What is allocated besides the stage's working memory.
  static uint64_t bytes(const Shape& shape) { return (kRegisterCount + 1) * register_bytes(shape); }

  /// Valid until the next update.
  runtime::Buffer& operator[](Register index) const { return *registers_[index]; }
  runtime::BufferView latent() const { return {registers_[kLatent].get(), 0, register_bytes(shape_)}; }

  /// Does the step's updates, once kPrediction is filled.
  Task update(const Step& step);

 private:
  static uint64_t register_bytes(const Shape& shape) { return shape.elements() * sizeof(float); }
  void draw_noise(Register into, double scale);

  runtime::Device& device_;
  Shape shape_;
  Runner& mix_;
  std::vector<std::unique_ptr<NoiseSource>> noise_;
  std::array<std::unique_ptr<runtime::Buffer>, kRegisterCount> registers_;
  /// An output may not overlap an input, so an update is written here and then swapped in.
  std::unique_ptr<runtime::Buffer> spare_;
};

}  // namespace sfumato::pipeline
