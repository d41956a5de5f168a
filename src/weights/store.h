#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "weights/loader.h"

namespace sfumato::weights {

/// Weights on a device. Each recipe is run once, and is then shared by every program that names it. Destroying the
/// store frees them.
class Store {
 public:
  Store(runtime::Device& device, const TensorSource& source, Workers& workers)
      : device_(device), loader_(device, source, workers) {}

  /// The bytes that it has allocated.
  uint64_t bytes() const { return bytes_; }
  /// The bytes that `request` would allocate.
  uint64_t missing_bytes(std::span<const WeightRecipe> recipes) const;
  /// Finds room for these weights and returns where, in order. They are there once `advance` has returned true.
  std::vector<runtime::BufferView> request(std::span<const WeightRecipe> recipes);
  /// Where these weights are, in order. One that was never requested has no buffer.
  std::vector<runtime::BufferView> find(std::span<const WeightRecipe> recipes) const;
  /// Loads for a fraction of a second. Returns true when nothing is left. Fails on a weight that is not finite.
  bool advance();
  /// From 0 to 1, through everything requested.
  double progress() const { return loader_.progress(); }

 private:
  /// Without repeats, and in order.
  std::vector<const WeightRecipe*> missing(std::span<const WeightRecipe> recipes) const;

  runtime::Device& device_;
  Loader loader_;
  std::vector<std::unique_ptr<runtime::Buffer>> buffers_;
  std::map<WeightRecipe, runtime::BufferView> placed_;
  uint64_t bytes_ = 0;
};

}  // namespace sfumato::weights
