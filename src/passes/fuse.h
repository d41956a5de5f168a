#pragma once

#include <vector>

#include "graph/fusion.h"
#include "graph/graph.h"
#include "target/target.h"

namespace sfumato::passes {

/// Divides a graph into fusions, in the order in which they can run. Each anchor takes the element-wise work after it;
/// other element-wise work and all views are computed by whoever reads them. No fusion spans two rates or exceeds
/// the target's bindings.
///
/// Needs a hoisted graph with packed weights and no GroupNorm.
std::vector<graph::Fusion> fuse(const graph::Graph& graph, const target::Target& target);

}  // namespace sfumato::passes
