#pragma once

#include "graph/graph.h"

namespace sfumato::passes {

/// Gives each node the rate of its fastest-changing operand, and puts rarer nodes first. That lifts the keys and
/// values of cross-attention out of the sampling loop, with no rule about attention.
graph::Graph hoist(const graph::Graph& graph);

}  // namespace sfumato::passes
