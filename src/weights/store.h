#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/parallel.h"
#include "base/tensor_source.h"
#include "base/weight_recipe.h"
#include "runtime/device.h"
#include "weights/packing.h"

namespace sfumato::weights {

/// Weights on a device. Each recipe is run once, a piece at a time as it streams from the file, and is then shared by
/// every program that names it. Destroying the store frees them.
class Store {
 public:
  Store(runtime::Device& device, const TensorSource& source, Workers& workers)
      : device_(device), source_(source), workers_(workers) {}

  /// The bytes that `request` would allocate.
  uint64_t missing_bytes(std::span<const WeightRecipe> recipes) const;
  /// Finds room for these weights and returns where, in order. They are there once `advance` has returned true.
  std::vector<runtime::BufferView> request(std::span<const WeightRecipe> recipes);
  /// Loads for a fraction of a second. Returns true when nothing is left. Fails on a weight that is not finite.
  bool advance();
  /// From 0 to 1, through everything requested.
  double progress() const;

 private:
  struct Piece {
    const WeightRecipe* recipe;
    int64_t first_row;
    int64_t rows;
    runtime::BufferView to;
  };

  uint64_t room_for(const WeightRecipe& recipe) const;
  void queue_pieces(const WeightRecipe& recipe, runtime::BufferView to);

  runtime::Device& device_;
  const TensorSource& source_;
  Workers& workers_;
  std::vector<std::unique_ptr<runtime::Buffer>> buffers_;
  std::map<WeightRecipe, runtime::BufferView> placed_;
  std::deque<Piece> pending_;
  std::vector<Packer> packers_;
  uint64_t requested_bytes_ = 0;
  uint64_t loaded_bytes_ = 0;
};

}  // namespace sfumato::weights
