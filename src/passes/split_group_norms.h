#pragma once

#include "graph/graph.h"

namespace sfumato::passes {

/// Turns each GroupNorm into statistics and an element-wise multiply and add, which can then fuse into whatever reads
/// them. Statistics are gathered per channel, so a group may straddle a concatenation.
graph::Graph split_group_norms(const graph::Graph& graph);

}  // namespace sfumato::passes
