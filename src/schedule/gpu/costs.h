#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::gpu {

// Rough times, in what one thread's multiply-add takes. They only rank schedules for one problem. The constants are
// ratios of published peak rates, and have not been fitted to measurements.

/// On the busiest multiprocessor, so a last wave that is nearly empty counts in full.
double matmul_cost(const Problem& problem, const TiledMatmul& schedule);
/// For each query and key, whatever their numbers.
double attention_cost(const Problem& problem, const FlashAttention& schedule);

}  // namespace sfumato::schedule::gpu
