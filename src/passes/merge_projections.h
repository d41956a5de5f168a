#pragma once

#include <optional>

#include "graph/graph.h"
#include "target/target.h"

namespace sfumato::passes {

/// Turns Linears that read the same value into slices of one, whose matrix is theirs stacked: the queries, keys and
/// values of an attention, every projection of the prompt, every projection of the time embedding.
///
/// Runs before weights are packed. It stacks only those that will be of one type; `held` is as for `choose_layouts`.
graph::Graph merge_projections(const graph::Graph& graph, const target::Target& target,
                               std::optional<DType> held = std::nullopt);

}  // namespace sfumato::passes
