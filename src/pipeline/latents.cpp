#include "pipeline/latents.h"

#include <utility>

#include "pipeline/graphs.h"

namespace sfumato::pipeline {

Latents::Latents(runtime::Device& device, Runner& mix, const Shape& shape, Rng rng, uint64_t first_seed,
                 double initial_scale)
    : shape_(shape), mix_(mix), spare_(device, {{0, register_bytes(shape)}}) {
  const std::vector<std::byte> zeros(register_bytes(shape));
  while (registers_.size() < kRegisterCount) {
    registers_.emplace_back(device, std::vector<runtime::Band>{{0, zeros.size()}}).upload(zeros);
  }
  for (int64_t image = 0; image < shape.batch; ++image) noise_.push_back(make_noise_source(rng, first_seed + image));
  draw_noise(kLatent, initial_scale);
}

void Latents::draw_noise(Register into, double scale) {
  std::vector<float> values(shape_.elements());
  const size_t per_image = values.size() / noise_.size();
  for (size_t image = 0; image < noise_.size(); ++image) {
    noise_[image]->fill_image(shape_, std::span(values).subspan(image * per_image, per_image));
  }
  for (float& value : values) value *= static_cast<float>(scale);
  registers_[into].upload(std::as_bytes(std::span(values)));
}

Task Latents::update(const Step& step) {
  if (step.draws_noise) draw_noise(kNoise, 1);
  for (const auto& [target, value] : step.updates) {
    mix_.fill(port::kWeights, std::vector<float>(value.weights.begin(), value.weights.end()));
    for (size_t index = 0; index < kRegisterCount; ++index) mix_.bind(port::source(index), registers_[index]);
    mix_.bind(port::kMix, spare_);
    co_await mix_.run();
    std::swap(spare_, registers_[target]);
  }
}

}  // namespace sfumato::pipeline
