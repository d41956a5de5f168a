#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace sfumato::passes {

/// Turns Linears that read the same value into slices of one, whose matrix is theirs stacked: the queries, keys and
/// values of an attention, every projection of the prompt, every projection of the time embedding.
///
/// Runs before weights are packed.
graph::Graph merge_projections(const graph::Graph& graph, const target::Target& target);

}  // namespace sfumato::passes
