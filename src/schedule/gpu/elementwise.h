#pragma once

#include "schedule/emitter.h"

namespace sfumato::schedule::gpu {

/// For a fusion with no anchor, or with a Gather.
Lowering lower_elementwise(const Problem& problem);

/// The anchor's value at a pixel, which is number `index` of the region.
using AnchorAt = std::function<Value(Value index, const Pixel&, Channels)>;

/// Computes and stores the whole region, a few vectors of one pixel to a thread. Returns the number of tasks.
int64_t emit_by_vector(Emitter& emitter, int lanes, const AnchorAt& anchor);

}  // namespace sfumato::schedule::gpu
