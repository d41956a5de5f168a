#pragma once

#include "schedule/gpu/sum_tile.h"

namespace sfumato::schedule::gpu {

/// A Linear or Conv as pixels times filters, with no matrix of patches ever stored. A task sums one tile, from slabs of
/// both factors that pass through shared memory.
Lowering lower_matmul(const Problem& problem, const TiledMatmul& schedule);

/// How many products make each sum.
int64_t extent_of_sum(const Problem& problem);
TileShape tile_of(const Problem& problem, const TiledMatmul& schedule);
bool fits(const Problem& problem, const TiledMatmul& schedule);

}  // namespace sfumato::schedule::gpu
