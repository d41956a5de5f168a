#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace sfumato::passes {

/// Where a table, matrix or filter is too large for a buffer, divides its op by output channels, each run with its own
/// part of the weight, and concatenates the results. Nothing here depends on a size.
///
/// Needs a GPU's layouts.
graph::Graph split_weights(const graph::Graph& graph, const target::Target& target);

}  // namespace sfumato::passes
