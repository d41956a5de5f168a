#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/sampler.h"
#include "pipeline/stage.h"

namespace sfumato::pipeline {

/// The tensors of a batch's shape that stay on the device while it is sampled, and sums of them.
class Latents {
 public:
  /// Besides the sampler's registers, for a step that takes more than one run to predict.
  enum Scratch : uint8_t { kPartial = kRegisterCount, kPositive, kCountWithScratch };

  struct Term {
    double weight;
    size_t tensor;
  };

  /// `mix` runs the `mix_graph`. All tensors start as zeros. The batch fits one buffer.
  Latents(runtime::Device& device, Runner& mix, const Shape& shape, bool has_scratch);

  static uint64_t register_bytes(const Shape& shape) { return shape.elements() * sizeof(float); }
  /// What is allocated besides the stage's working memory.
  static uint64_t bytes(const Shape& shape, bool has_scratch) {
    return (count(has_scratch) + 1) * register_bytes(shape);
  }

  /// A Register or a Scratch. What is bound to it must be bound again after each `compute` or `sum`.
  const runtime::TensorMemory& operator[](size_t index) const { return tensors_[index]; }
  void fill(size_t index, std::span<const float> values) { tensors_[index].upload(std::as_bytes(values)); }

  /// Runs `runner`, which may read the target, and makes its output `port` the target's new value.
  Task compute(size_t target, Runner& runner, std::string_view port);
  /// Likewise a sum of at most `kRegisterCount` terms.
  Task sum(size_t target, std::vector<Term> terms);
  Task update(const Update& update);
  /// Brings a sum back to the host, and changes no tensor.
  Task download(Model& model, const Mix& mix, std::string source, std::vector<float>& to);

 private:
  static size_t count(bool has_scratch) { return has_scratch ? size_t{kCountWithScratch} : size_t{kRegisterCount}; }
  void bind_mix(const std::vector<Term>& terms);

  Runner& mix_;
  std::vector<runtime::TensorMemory> tensors_;
  /// An output may not overlap an input, so it is written here and then swapped in.
  runtime::TensorMemory spare_;
};

}  // namespace sfumato::pipeline
