#include "pipeline/latents.h"

#include <utility>

#include "pipeline/graphs.h"

namespace sfumato::pipeline {
namespace {

std::vector<Latents::Term> terms_of(const Mix& mix) {
  std::vector<Latents::Term> terms;
  terms.reserve(kRegisterCount);
  for (size_t index = 0; index < kRegisterCount; ++index) terms.push_back({mix.weights[index], index});
  return terms;
}

}  // namespace

Latents::Latents(runtime::Device& device, Runner& mix, const Shape& shape, bool has_scratch)
    : mix_(mix), spare_(device, {{0, register_bytes(shape)}}) {
  const std::vector<std::byte> zeros(register_bytes(shape));
  while (tensors_.size() < count(has_scratch)) {
    tensors_.emplace_back(device, std::vector<runtime::Band>{{0, zeros.size()}}).upload(zeros);
  }
}

Task Latents::compute(size_t target, Runner& runner, std::string_view port) {
  runner.bind(port, spare_);
  co_await runner.run();
  std::swap(spare_, tensors_[target]);
}

Task Latents::sum(size_t target, std::vector<Term> terms) {
  bind_mix(terms);
  co_await compute(target, mix_, port::kMix);
}

Task Latents::update(const Update& update) { return sum(update.target, terms_of(update.value)); }

Task Latents::download(Model& model, const Mix& mix, std::string source, std::vector<float>& to) {
  bind_mix(terms_of(mix));
  mix_.bind(port::kMix, spare_);
  co_await mix_.run();
  co_await pipeline::download(model, spare_, std::move(source), to);
}

void Latents::bind_mix(const std::vector<Term>& terms) {
  std::vector<float> weights(kRegisterCount);
  for (size_t index = 0; index < kRegisterCount; ++index) {
    const Term term = index < terms.size() ? terms[index] : Term{0, terms.front().tensor};
    weights[index] = static_cast<float>(term.weight);
    mix_.bind(port::source(index), tensors_[term.tensor]);
  }
  mix_.fill(port::kWeights, weights);
}

}  // namespace sfumato::pipeline
