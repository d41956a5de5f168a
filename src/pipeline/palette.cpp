#include "pipeline/palette.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "pipeline/graphs.h"
#include "pipeline/plan.h"
#include "pipeline/stage.h"
#include "pipeline/tiles.h"

namespace sfumato::pipeline {
namespace {

// The chart has a swatch for each choice of the channels' signs. The signs are then orthogonal, so each least-squares
// slope is just a mean.
constexpr int64_t kSwatchesAcross = 4;
constexpr int64_t kSwatchSide = 4;
constexpr int64_t kChartSide = kSwatchesAcross * kSwatchSide;
/// About the deviation of a picture's flat areas. With more, swatches leave the gamut and the fit comes out grey.
constexpr float kAmplitude = 0.5F;

/// For pixel number `pixel` of a chart `side` pixels across.
float sign_at(int64_t pixel, int64_t side, int64_t channel) {
  const auto swatch_of = [&](int64_t place) { return place * kSwatchesAcross / side; };
  const int64_t swatch = swatch_of(pixel / side) * kSwatchesAcross + swatch_of(pixel % side);
  if (channel >= Palette::kChannels) return 0;
  return (swatch >> channel & 1) == 0 ? -1 : 1;
}

Palette fit(std::span<const float> picture, int64_t side) {
  Palette palette;
  for (int64_t at = 0; at < std::ssize(picture); ++at) {
    const float share = (picture[at] / 2 + 0.5F) / static_cast<float>(side * side);
    palette.middle[at % kColours] += share;
    for (int channel = 0; channel < Palette::kChannels; ++channel) {
      palette.slopes[channel][at % kColours] += share * sign_at(at / kColours, side, channel) / kAmplitude;
    }
  }
  return palette;
}

}  // namespace

Task fit_palette(Model& model) {
  const checkpoint::VaeSpec& vae = model.checkpoint.spec.vae;
  const Shape shape{1, kChartSide, kChartSide, vae.latent_channels};
  Stage stage{kDecoder, compiler::compile(decoder_graph(model.checkpoint, shape), model.host.device.target(),
                                          options_for(kDecoder, model.options.compiler))};
  stage.binaries = model.host.toolchain.build(stage.compilation.kernels);

  model.weights[kDecoder].reset();
  auto store = std::make_unique<weights::Store>(model.host.device, *model.checkpoint.tensors, model.host.workers);
  store->request(stage.program().weights);
  while (!store->advance()) co_await kPause;
  model.weights[kDecoder] = std::move(store);

  std::vector<float> chart(shape.elements());
  for (int64_t at = 0; at < shape.elements(); ++at) {
    chart[at] = sign_at(at / shape.channels, kChartSide, at % shape.channels) * kAmplitude /
                static_cast<float>(vae.latent_scale.value);
  }
  Runner decoder(model, stage, Observe());
  decoder.fill(port::kLatent, chart);
  co_await decoder.run();
  std::vector<float> picture;
  co_await download(model, decoder.memory(port::kImage), "the model's VAE", picture);
  model.palette = std::make_shared<Palette>(fit(picture, kChartSide * vae.factor()));
}

raster::Image paint(const Palette& palette, std::span<const float> latents, const Shape& shape, int64_t image) {
  raster::Image picture = raster::Image::filled(shape.width, shape.height, raster::kRgb);
  for (int64_t y = 0; y < shape.height; ++y) {
    for (int64_t x = 0; x < shape.width; ++x) {
      Palette::Colour colour = palette.middle;
      for (int64_t channel = 0; channel < std::min<int64_t>(shape.channels, Palette::kChannels); ++channel) {
        const auto near = [&](int64_t right, int64_t down) {
          const int64_t row = image * shape.height + std::clamp<int64_t>(y + down, 0, shape.height - 1);
          const int64_t column = std::clamp<int64_t>(x + right, 0, shape.width - 1);
          return latents[(row * shape.width + column) * shape.channels + channel];
        };
        // A latent's finest detail is texture to the VAE, and would only show as speckles.
        const float value = near(0, 0) / 2 + (near(-1, 0) + near(1, 0) + near(0, -1) + near(0, 1)) / 8;
        for (int part = 0; part < kColours; ++part) colour[part] += palette.slopes[channel][part] * value;
      }
      std::ranges::transform(std::span(colour).first(kColours), picture.at(x, y),
                             [](float part) { return std::lround(255 * std::clamp(part, 0.0F, 1.0F)); });
    }
  }
  return picture;
}

}  // namespace sfumato::pipeline
