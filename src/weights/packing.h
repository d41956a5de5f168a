#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/deltas.h"
#include "base/quantisation.h"
#include "base/tensor_source.h"
#include "base/weight_recipe.h"

namespace sfumato::weights {

/// The rows that one of a recipe's tensors gives to a run of the recipe's rows.
struct Share {
  const std::string* tensor;
  /// Where they start in the tensor.
  int64_t first_element;
  /// Where they go in the run.
  int64_t first_row;
  int64_t rows;
};

std::vector<Share> shares_of(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row, int64_t rows);

/// By tensor.
using LoadedDeltas = std::map<std::string, std::unique_ptr<const Delta>>;

/// Runs recipes on a few rows at a time, reusing its memory.
class Packer {
 public:
  /// The device's bytes for `rows` rows from `first_row` on, valid until the next call. Both are multiples of the
  /// recipe's panel.
  std::span<const std::byte> pack(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row,
                                  int64_t rows, const LoadedDeltas& deltas = {});

 private:
  // These two give row-major matrices, in the device's type.
  std::span<std::byte> read_numbers(const TensorSource& source, const WeightRecipe& recipe,
                                    std::span<const Share> shares, int64_t rows, const LoadedDeltas& deltas);
  Codes read_blocks(const TensorSource& source, const WeightRecipe& recipe, std::span<const Share> shares, int64_t rows,
                    const LoadedDeltas& deltas);
  std::span<float> read_floats(const TensorSource& source, const Share& share, const Delta* delta, size_t count);
  std::span<std::byte> in_order(const WeightRecipe& recipe, int size, std::span<std::byte> matrix);

  std::vector<std::byte> stored_;
  std::vector<float> floats_;
  std::vector<int8_t> codes_;
  std::vector<uint16_t> scales_;
  std::vector<std::byte> rows_;
  std::vector<std::byte> reordered_;
};

}  // namespace sfumato::weights
