#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "seeded_architecture.h"

namespace sfumato::seeded {

/// A module under its two names, diffusers' and the original one. Its weights keep activations near a size of one.
struct Module {
  std::vector<Weight>* weights;
  std::string part, name, original;

  Module operator()(const std::string& child, const std::string& original_child) const {
    return {weights, part, name + child + ".", original + original_child + "."};
  }
  Module operator()(const std::string& child) const { return (*this)(child, child); }

  Weight& tensor(const std::string& leaf, const std::string& original_leaf, Dims dims, float mean,
                 float deviation) const {
    return weights->emplace_back(Weight{part, name + leaf, original + original_leaf, std::move(dims), mean, deviation});
  }
  Weight& matrix(const Dims& dims) const {
    const int64_t fan_in = element_count(dims) / dims[0];
    return tensor("weight", "weight", dims, 0, 1 / std::sqrt(static_cast<float>(fan_in)));
  }
  Weight& bias(int64_t width, float mean = 0) const { return tensor("bias", "bias", {width}, mean, 0.05F); }

  void linear(int64_t in, int64_t out, Weight::Storage storage = Weight::Storage::Same) const {
    matrix({out, in}).storage = storage;
    bias(out);
  }
  void conv(int64_t in, int64_t out, int64_t size = 3, float mean = 0) const {
    matrix({out, in, size, size});
    bias(out, mean);
  }
  void norm(int64_t width) const {
    tensor("weight", "weight", {width}, 1, 0.1F);
    bias(width);
  }
};

void clip_layer(const Module& layer, const TextArchitecture& text);

}  // namespace sfumato::seeded
