#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "weights/loader.h"

namespace sfumato::weights {

/// Weights on a device. Each recipe is run once, and is then shared by every program that names it. Destroying the
/// store frees them.
class Store {
 public:
  /// Whenever the deltas have changed, call `refresh` before anything else is loaded or used.
  Store(runtime::Device& device, const TensorSource& source, Workers& workers, const Deltas* deltas = nullptr)
      : device_(device), deltas_(deltas), loader_(device, source, workers, deltas) {}

  /// The bytes that it has allocated.
  uint64_t bytes() const { return bytes_; }
  /// The bytes that `request` would allocate.
  uint64_t missing_bytes(std::span<const WeightRecipe> recipes) const;
  /// Finds room for these weights and returns where, in order. They are there once `advance` has returned true.
  std::vector<runtime::BufferView> request(std::span<const WeightRecipe> recipes);
  /// Where these weights are, in order. One that was never requested has no buffer.
  std::vector<runtime::BufferView> find(std::span<const WeightRecipe> recipes) const;
  /// Has `advance` load again, in place, each weight whose deltas have changed or whose loading was never finished.
  /// Returns whether there is any.
  bool refresh();
  /// Loads for a fraction of a second. Returns true when nothing is left. Fails on a weight that is not finite.
  bool advance();
  /// From 0 to 1, through everything requested.
  double progress() const { return loader_.progress(); }

 private:
  /// Of the deltas of a recipe's tensors.
  using Revisions = std::vector<uint64_t>;
  struct Weight {
    runtime::BufferView view;
    /// Nothing until it is loaded in full.
    std::optional<Revisions> holds;
  };

  Revisions revisions_of(const WeightRecipe& recipe) const;
  void queue(const WeightRecipe& recipe, Weight& weight);
  /// Without repeats, and in order.
  std::vector<const WeightRecipe*> missing(std::span<const WeightRecipe> recipes) const;

  runtime::Device& device_;
  const Deltas* deltas_;
  Loader loader_;
  std::vector<std::unique_ptr<runtime::Buffer>> buffers_;
  std::map<WeightRecipe, Weight> placed_;
  std::vector<std::pair<Weight*, Revisions>> loading_;
  uint64_t bytes_ = 0;
};

}  // namespace sfumato::weights
