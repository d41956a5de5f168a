#include "pipeline/hires.h"

#include <utility>
#include <vector>

#include "pipeline/autoencoder.h"
#include "pipeline/canvas.h"
#include "pipeline/upscaling.h"
#include "raster/resize.h"

namespace sfumato::pipeline {
namespace {

/// Each network takes the whole batch before the next, so that they need not be in memory together.
class Enlarger {
 public:
  Enlarger(Workshop& workshop, const PassStages& stages, int64_t images)
      : workshop_(workshop), stages_(stages), pictures_(images) {}

  Task decode(const Batch& batch, Size size) {
    co_await workshop_.enter(Phase::Upscale, {stages_.decoder->component});
    Autoencoder decoder(workshop_, *stages_.decoder);
    for (int64_t index = 0; index < batch.images; ++index) {
      co_await decoder.decode(batch.latents, index, size, pictures_[index], reporter(index));
    }
  }

  /// The network's own scale may be far more than is wanted, so each picture is brought to `size` at once.
  Task upscale(const checkpoint::UpscalerSpec& spec, Size size) {
    co_await workshop_.enter(Phase::Upscale, {kUpscaler});
    Runner runner = workshop_.runner(*stages_.upscaler);
    for (size_t index = 0; index < pictures_.size(); ++index) {
      raster::Image larger;
      co_await pipeline::upscale(workshop_.model, runner, spec, stages_.upscaler_tile, pictures_[index], larger,
                                 reporter(index));
      pictures_[index] = resize(larger, size.width, size.height, raster::Filter::Lanczos);
    }
  }

  Task encode(Size size, std::vector<float>& moments) {
    co_await workshop_.enter(Phase::Upscale, {kEncoder});
    Autoencoder encoder(workshop_, *stages_.encoder);
    for (size_t index = 0; index < pictures_.size(); ++index) {
      co_await encoder.encode(encoder_input(pictures_[index], size, stages_.encoder->input.factor), moments,
                              reporter(index));
    }
  }

 private:
  Reporter reporter(int64_t index) { return part_of(workshop_.reporter(), index, std::ssize(pictures_)); }

  Workshop& workshop_;
  const PassStages& stages_;
  std::vector<raster::Image> pictures_;
};

}  // namespace

Task enlarge(Workshop& workshop, const Hires& hires, const Networks& networks, const Pass& from, const Pass& to,
             const PassStages& stages, Batch& batch) {
  const Shape larger = to.latent(batch.images);
  batch.reseed();
  if (to.start == Pass::Start::Latent) {
    batch.latents = raster::interpolate(batch.latents, from.latent(batch.images), larger.width, larger.height,
                                        hires.latent_interpolation);
    co_return;
  }
  Enlarger enlarger(workshop, stages, batch.images);
  co_await enlarger.decode(batch, from.size);
  if (networks.upscaler) co_await enlarger.upscale(networks.upscaler->spec, to.size);
  std::vector<float> moments;
  co_await enlarger.encode(to.size, moments);
  batch.latents = batch.sample(moments, larger);
}

}  // namespace sfumato::pipeline
