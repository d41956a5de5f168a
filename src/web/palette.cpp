#include "web/palette.h"

#include <vector>

#include "pipeline/graphs.h"
#include "pipeline/plan.h"
#include "pipeline/stage.h"
#include "pipeline/tiles.h"

namespace sfumato::web {
namespace {

using pipeline::kColours;
using pipeline::kPause;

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

pipeline::Task fit_palette(pipeline::Model& model, std::optional<Palette>& result) {
  const checkpoint::VaeSpec& vae = model.checkpoint.spec.vae;
  const Shape shape{1, kChartSide, kChartSide, vae.latent_channels};
  pipeline::Stage stage{pipeline::kDecoder,
                        compiler::compile(pipeline::decoder_graph(model.checkpoint, shape), model.host.device.target(),
                                          options_for(pipeline::kDecoder, model.options.compiler))};
  stage.binaries = model.host.toolchain.build(stage.compilation.kernels);

  model.weights[pipeline::kDecoder].reset();
  auto store = std::make_unique<weights::Store>(model.host.device, *model.checkpoint.tensors, model.host.workers);
  store->request(stage.program().weights);
  while (!store->advance()) co_await kPause;
  model.weights[pipeline::kDecoder] = std::move(store);

  std::vector<float> chart(shape.elements());
  for (int64_t at = 0; at < shape.elements(); ++at) {
    chart[at] = sign_at(at / shape.channels, kChartSide, at % shape.channels) * kAmplitude /
                static_cast<float>(vae.latent_scale.value);
  }
  pipeline::Runner decoder(model, stage, pipeline::Observe());
  decoder.fill(pipeline::port::kLatent, chart);
  co_await decoder.run();
  std::vector<float> picture;
  co_await download(model, decoder.memory(pipeline::port::kImage), "the model's VAE", picture);
  result = fit(picture, kChartSide * vae.factor());
}

}  // namespace sfumato::web
