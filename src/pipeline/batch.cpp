#include "pipeline/batch.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sfumato::pipeline {
namespace {

/// The range of a variance's logarithm that the VAE was trained with.
constexpr float kLeastLogVariance = -30;
constexpr float kMostLogVariance = 20;

/// Each cell's mask, then its channels.
std::vector<float> beside_mask(std::span<const float> mask, std::span<const float> latents, const Shape& shape) {
  std::vector<float> joined;
  for (int64_t cell = 0; cell < shape.pixels(); ++cell) {
    const std::span<const float> channels = latents.subspan(cell * shape.channels, shape.channels);
    joined.push_back(mask[cell % std::ssize(mask)]);
    joined.insert(joined.end(), channels.begin(), channels.end());
  }
  return joined;
}

}  // namespace

Batch::Batch(const Request& request, const checkpoint::VaeSpec& vae, int64_t first_given, int64_t count)
    : first(first_given), images(count), vae_(vae), rng_(request.rng), seed_(request.seed + first) {
  reseed();
}

void Batch::reseed() {
  streams_.clear();
  for (int64_t image = 0; image < images; ++image) streams_.push_back(make_noise_source(rng_, seed_ + image));
}

std::vector<float> Batch::draw_noise(const Shape& shape) {
  std::vector<float> values(shape.elements());
  const size_t per_image = values.size() / streams_.size();
  for (size_t image = 0; image < streams_.size(); ++image) {
    streams_[image]->fill_image(shape, std::span(values).subspan(image * per_image, per_image));
  }
  return values;
}

std::vector<float> Batch::draw_for_sample(const Shape& shape) {
  // A tiny VAE has no variance, and AUTOMATIC1111 keeps the seed's stream for the sampler.
  return vae_.is_tiny || rng_ == Rng::Cuda ? std::vector<float>(shape.elements()) : draw_noise(shape);
}

std::vector<float> Batch::sample(std::span<const float> moments, const Shape& shape) {
  std::vector<float> values = draw_for_sample(shape);
  const int64_t channels = shape.channels;
  for (int64_t at = 0; at < shape.elements(); ++at) {
    const int64_t mean = at / channels * 2 * channels % std::ssize(moments) + at % channels;
    const float deviation = std::exp(std::clamp(moments[mean + channels], kLeastLogVariance, kMostLogVariance) / 2);
    values[at] = (moments[mean] + deviation * values[at]) * static_cast<float>(vae_.latent_scale.value);
  }
  return values;
}

Image Batch::image(int64_t index, raster::Image picture) const {
  return {first + index, seed_ + index, picture.width, picture.height, std::move(picture.bytes)};
}

void Batch::start(const Pass& pass, const SamplingPlan& plan, const Groundwork& groundwork) {
  const Shape shape = pass.latent(images);
  if (pass.encodes_init_image) latents = init_latents = sample(groundwork.picture, shape);

  if (pass.start == Pass::Start::Noise) {
    latents = start_noise = draw_noise(shape);
    for (float& value : latents) value *= static_cast<float>(plan.initial_scale);
  } else if (pass.start != Pass::Start::HandedOver) {
    start_noise = draw_noise(shape);
    for (size_t at = 0; at < latents.size(); ++at) {
      latents[at] = static_cast<float>(plan.start.signal * latents[at] + plan.start.noise * start_noise[at]);
    }
  }

  if (pass.spec().unet.inpaints()) {
    mask_and_picture = beside_mask(groundwork.mask, sample(groundwork.masked_picture, shape), shape);
  } else if (pass.encodes_init_image && pass.keeps_unmasked) {
    // diffusers samples the masked picture even for a model that does not take it.
    draw_for_sample(shape);
  }
}

}  // namespace sfumato::pipeline
