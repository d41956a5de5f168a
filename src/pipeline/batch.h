#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/noise.h"
#include "pipeline/pass.h"
#include "pipeline/progress.h"
#include "pipeline/sampler.h"

namespace sfumato::pipeline {

/// What the request's images come to for one pass. It is the same for every batch.
struct Groundwork {
  /// The encoder's moments for the init image, and for that with its masked part grey. Empty unless the pass needs
  /// them.
  std::vector<float> picture;
  std::vector<float> masked_picture;
  /// For each cell, 1 if it is repainted.
  std::vector<float> mask;
};

/// Images that are drawn together, as the host holds them between passes. Each has its own stream of noise, which is
/// drawn from in the order that diffusers draws, so that a seed gives the same picture.
class Batch {
 public:
  /// Of the request's images, `count` from number `first` on. `vae` must outlive it.
  Batch(const Request& request, const checkpoint::VaeSpec& vae, int64_t first_given, int64_t count);

  /// Has each stream begin again from its seed, as it does for a larger size.
  void reseed();
  std::vector<float> draw_noise(const Shape& shape);
  /// Latents for the denoiser, from the encoder's moments for each image or for all alike.
  std::vector<float> sample(std::span<const float> moments, const Shape& shape);

  /// Turns `latents` into what the pass's first step takes, and sets the three members after it.
  void start(const Pass& pass, const SamplingPlan& plan, const Groundwork& groundwork);

  /// An RGB picture as the batch's image number `index`.
  Image image(int64_t index, raster::Image picture) const;

  const int64_t first;
  const int64_t images;
  std::vector<float> latents;
  /// What a mask keeps is a blend of these two.
  std::vector<float> init_latents;
  std::vector<float> start_noise;
  /// An inpainting model's further input.
  std::vector<float> mask_and_picture;

 private:
  /// Noise for a sample of the encoder's, or zeros if that is its mean.
  std::vector<float> draw_for_sample(const Shape& shape);

  const checkpoint::VaeSpec& vae_;
  Rng rng_;
  uint64_t seed_;
  std::vector<std::unique_ptr<NoiseSource>> streams_;
};

}  // namespace sfumato::pipeline
