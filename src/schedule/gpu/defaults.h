#pragma once

#include <vector>

#include "schedule/lowering.h"

namespace sfumato::schedule::gpu {

/// A large tile if that makes enough tasks to fill the device, perhaps by splitting a long sum; otherwise a small one.
TiledMatmul default_matmul(const Problem& problem);
std::vector<TiledMatmul> matmuls_for_every_size(const Problem& problem);

FlashAttention default_attention(const Problem& problem);

}  // namespace sfumato::schedule::gpu
