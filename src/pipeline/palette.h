#pragma once

#include <array>
#include <span>

#include "pipeline/model.h"
#include "pipeline/task.h"
#include "raster/image.h"

namespace sfumato::pipeline {

/// The affine map from a latent's first four channels to the colour, from 0 to 1, that they roughly decode to.
struct Palette {
  static constexpr int kChannels = 4;
  /// Red, green, blue and a zero, as WGSL lays out a vector.
  using Colour = std::array<float, 4>;

  std::array<Colour, kChannels> slopes{};
  Colour middle{};
};

/// Sets `model.palette`, by decoding a small chart of latents with the model's own VAE, whose weights stay loaded.
Task fit_palette(Model& model);

/// A rough picture of the batch's image number `image`, with a pixel for each of its latent's.
raster::Image paint(const Palette& palette, std::span<const float> latents, const Shape& shape, int64_t image);

}  // namespace sfumato::pipeline
