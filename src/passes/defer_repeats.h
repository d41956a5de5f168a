#pragma once

#include "graph/graph.h"

namespace sfumato::passes {

/// Moves each Repeat after the ops that would do the same work on every copy.
///
/// Guidance runs one latent with two prompts, so all that comes before the first cross-attention is then done once.
graph::Graph defer_repeats(const graph::Graph& graph);

}  // namespace sfumato::passes
