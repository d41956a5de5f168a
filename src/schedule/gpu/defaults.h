#pragma once

#include <vector>

#include "schedule/lowering.h"

namespace sfumato::schedule::gpu {

/// The cheaper at this size of a large tile and a small one, each with its sum split or not.
TiledMatmul default_matmul(const Problem& problem);
std::vector<TiledMatmul> matmuls_for_every_size(const Problem& problem);

FlashAttention default_attention(const Problem& problem);

}  // namespace sfumato::schedule::gpu
