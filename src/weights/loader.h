#pragma once

#include <deque>
#include <vector>

#include "base/parallel.h"
#include "base/tensor_source.h"
#include "base/weight_recipe.h"
#include "runtime/device.h"
#include "weights/packing.h"

namespace sfumato::weights {

/// What a weight takes of a buffer that it shares.
inline uint64_t room_for(const WeightRecipe& recipe, const target::Target& target) {
  return round_up(recipe.bytes(), target.buffer_alignment);
}

/// Runs recipes from the file to the device, a piece at a time and on every worker.
class Loader {
 public:
  Loader(runtime::Device& device, const TensorSource& source, Workers& workers, const Deltas* deltas = nullptr)
      : device_(device), source_(source), workers_(workers), deltas_(deltas) {}

  /// The recipe must stay where it is until it is loaded.
  void queue(const WeightRecipe& recipe, runtime::BufferView to);
  /// Loads for a fraction of a second. Returns true when nothing is left. Fails on a weight that is not finite.
  bool advance();
  /// From 0 to 1, through everything queued.
  double progress() const;
  /// Forgets what is queued, and frees the host memory that it works in.
  void rest();

 private:
  struct Piece {
    const WeightRecipe* recipe;
    int64_t first_row;
    int64_t rows;
    runtime::BufferView to;
  };

  /// Holds just the deltas that the next `pieces` need, so that no adapter is ever in memory as a whole. Returns how
  /// many of them it has provided for.
  size_t load_deltas(size_t pieces);

  runtime::Device& device_;
  const TensorSource& source_;
  Workers& workers_;
  const Deltas* deltas_;
  LoadedDeltas loaded_deltas_;
  std::deque<Piece> pending_;
  std::vector<Packer> packers_;
  uint64_t queued_bytes_ = 0;
  uint64_t loaded_bytes_ = 0;
};

}  // namespace sfumato::weights
