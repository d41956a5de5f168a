#pragma once

#include <array>
#include <optional>

#include "pipeline/model.h"
#include "pipeline/task.h"

namespace sfumato::web {

/// The affine map from a latent's first four channels to the colour, from 0 to 1, that they roughly decode to.
struct Palette {
  static constexpr int kChannels = 4;
  /// Red, green, blue and a zero, as WGSL lays out a vector.
  using Colour = std::array<float, 4>;

  std::array<Colour, kChannels> slopes{};
  Colour middle{};
};

/// Fits one to the model's own VAE, by decoding a small chart of latents. The decoder's weights stay loaded.
pipeline::Task fit_palette(pipeline::Model& model, std::optional<Palette>& result);

}  // namespace sfumato::web
