#pragma once

#include <optional>

#include "graph/graph.h"

namespace sfumato::passes {

/// Decides which weights are held as Q8 or Q4. If one of those is `asked` for, each weight gets the type that
/// `quantised_type` gives it, and if another is, none is quantised. Otherwise those that are stored so stay so.
///
/// Runs while each weight is one tensor.
graph::Graph quantise(graph::Graph graph, std::optional<DType> asked);

}  // namespace sfumato::passes
