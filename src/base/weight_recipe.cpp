#include "base/weight_recipe.h"

#include <algorithm>

#include "base/quantisation.h"

namespace sfumato {

uint64_t WeightRecipe::bytes_of_rows(int64_t count) const {
  if (!is_quantised(dtype)) return count * columns * size_of(dtype);
  const int64_t together = std::max<int64_t>(panel, 1);
  return count / together * round_up(quantised_bytes(dtype, together * columns), sizeof(uint32_t));
}

}  // namespace sfumato
