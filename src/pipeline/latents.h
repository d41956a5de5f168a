#pragma once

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
  /// `mix` runs the `mix_graph`. Image i of the batch has the seed `first_seed` + i. The batch fits one buffer.
  Latents(runtime::Device& device, Runner& mix, const Shape& shape, Rng rng, uint64_t first_seed, double initial_scale);

  static uint64_t register_bytes(const Shape& shape) { return shape.elements() * sizeof(float); }
  /// What is allocated besides the stage's working memory.
  static uint64_t bytes(const Shape& shape) { return (kRegisterCount + 1) * register_bytes(shape); }

  /// Valid until the next update.
  const runtime::TensorMemory& operator[](Register index) const { return registers_[index]; }

  /// Does the step's updates, once kPrediction is filled.
  Task update(const Step& step);

 private:
  void draw_noise(Register into, double scale);

  Shape shape_;
  Runner& mix_;
  std::vector<std::unique_ptr<NoiseSource>> noise_;
  std::vector<runtime::TensorMemory> registers_;
  /// An output may not overlap an input, so an update is written here and then swapped in.
  runtime::TensorMemory spare_;
};

}  // namespace sfumato::pipeline
