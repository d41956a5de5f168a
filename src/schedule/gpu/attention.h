#pragma once

#include "schedule/gpu/sum_tile.h"

namespace sfumato::schedule::gpu {

/// A task takes a tile of one head's queries, and streams over the keys with a running softmax, as in Dao,
/// "FlashAttention-2". Scores are f32 and are never stored.
Lowering lower_attention(const Problem& problem, const FlashAttention& schedule);

bool fits(const Problem& problem, const FlashAttention& schedule);

}  // namespace sfumato::schedule::gpu
