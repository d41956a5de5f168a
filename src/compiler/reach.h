#pragma once

#include <map>

#include "graph/fusion.h"
#include "schedule/lowering.h"

namespace sfumato::compiler {

/// For each of a fusion's operands but its weights: the images, and the rows of those, that computing `part` of the
/// root may read.
std::map<graph::NodeId, schedule::Region> reach_of(const graph::Graph& graph, const graph::Fusion& fusion,
                                                   const schedule::Region& part);

bool contains(const schedule::Region& outer, const schedule::Region& inner);

}  // namespace sfumato::compiler
