#pragma once

#include "base/precision.h"
#include "graph/graph.h"
#include "target/target.h"

namespace sfumato::passes {

/// Gives each computed value the type that it has if stored, and each product the type of its factors, as narrow as
/// `precision` and the target allow. Weights are left to `choose_layouts`.
///
/// Needs its GroupNorms still whole.
graph::Graph narrow(graph::Graph graph, const target::Target& target, Precision precision);

}  // namespace sfumato::passes
