#pragma once

#include <cstdint>

#include "models/module.h"

namespace sfumato::models {

/// Each pixel of `x` attends to every pixel or token of `source`.
NodeId attention(const Module& module, NodeId x, NodeId source, int64_t heads);

/// Treats an image's pixels as tokens, for `depth` rounds of self-attention, attention to `context` and feed-forward.
NodeId spatial_transformer(const Module& module, NodeId x, NodeId context, int64_t depth, int64_t heads,
                           int64_t norm_groups);

}  // namespace sfumato::models
