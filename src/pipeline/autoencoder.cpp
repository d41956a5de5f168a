#include "pipeline/autoencoder.h"

#include <utility>

#include "pipeline/graphs.h"

namespace sfumato::pipeline {

Task Autoencoder::encode(std::vector<float> pixels, std::vector<float>& moments, Reporter report) {
  std::vector<float> encoded;
  co_await run(pixels, port::kImage, port::kMoments, encoded, std::move(report));
  moments.insert(moments.end(), encoded.begin(), encoded.end());
}

Task Autoencoder::decode(std::span<const float> latents, int64_t index, Size size, raster::Image& picture,
                         Reporter report) {
  const std::span<const float> one = latents.subspan(index * stage_.latent.elements(), stage_.latent.elements());
  std::vector<float> latent(one.begin(), one.end());
  for (float& value : latent) value /= static_cast<float>(stage_.latent_scale);

  std::vector<float> decoded;
  co_await run(latent, port::kLatent, port::kImage, decoded, std::move(report));
  const Shape whole = stage_.output.covering(stage_.latent);
  picture = crop(raster::from_floats(decoded, whole.width, whole.height, kColours, raster::Range::MinusOneToOne),
                 {0, 0, size.width, size.height});
}

Task Autoencoder::run(std::span<const float> input, const char* from, const char* to, std::vector<float>& output,
                      Reporter report) {
  const bool is_own = stage_.component == kEncoder || stage_.component == kDecoder;
  const Tiles tiles = stage_.tiles();
  for (int64_t index = 0; index < tiles.count(); ++index) {
    runner_.fill(from, tiles.cut(input, index));
    co_await runner_.run(part_of(report, index, tiles.count()));
    std::vector<float> result;
    co_await download(model_, runner_.memory(to), is_own ? "the VAE (which --vae can replace)" : "the tiny VAE",
                      result);
    tiles.blend(std::move(result), index, output);
  }
}

}  // namespace sfumato::pipeline
