#pragma once

#include "schedule/gpu/sum_tile.h"

namespace sfumato::schedule::gpu {

/// A task takes a tile of one head's queries, and streams over the keys with a running softmax, as in Dao,
/// "FlashAttention-2". Scores are f32 and are never stored.
Lowering lower_attention(const Problem& problem, const FlashAttention& schedule);

int64_t head_width(const Problem& problem);

struct AttentionTiles {
  AttentionTiles(const Problem& problem, const FlashAttention& schedule);

  TileShape scores;
  TileShape results;
  int64_t depth;
};

bool fits(const Problem& problem, const FlashAttention& schedule);

}  // namespace sfumato::schedule::gpu
