#pragma once

#include <cstddef>
#include <vector>

#include "base/tensor_source.h"
#include "base/weight_recipe.h"

namespace sfumato::weights {

/// Runs recipes on a few rows at a time, reusing its memory.
class Packer {
 public:
  /// The device's bytes for `rows` rows from `first_row` on, valid until the next call. Both are multiples of the
  /// recipe's panel.
  std::span<const std::byte> pack(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row,
                                  int64_t rows);

 private:
  /// Row-major, and in the device's type.
  std::span<std::byte> read_rows(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row,
                                 int64_t rows);
  void read_converted(const TensorSource& source, const std::string& tensor, int64_t first_element, DType dtype,
                      std::span<std::byte> out);

  std::vector<std::byte> stored_;
  std::vector<float> floats_;
  std::vector<std::byte> rows_;
  std::vector<std::byte> panels_;
};

}  // namespace sfumato::weights
