#pragma once

#include <cstddef>
#include <span>

#include "base/quantisation.h"
#include "base/weight_recipe.h"

namespace sfumato::weights {

/// Whether the device's order is other than the file's.
inline bool is_reordered(const WeightRecipe& recipe) { return recipe.taps > 1 || recipe.panel != 0; }

/// Puts whole panels of a row-major matrix in the device's order. Each element is `size` bytes: 1, 2 or 4.
void reorder(const WeightRecipe& recipe, int size, std::span<const std::byte> rows, std::span<std::byte> out);

/// Lays out whole panels of a quantised weight. Its codes have been reordered, and its scales are row-major.
void lay_out_blocks(const WeightRecipe& recipe, const Codes& rows, std::span<std::byte> out);

}  // namespace sfumato::weights
