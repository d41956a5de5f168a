#pragma once

#include "graph/graph.h"

namespace sfumato::graph {

/// Fails, as our own bug, unless the node's operands, shape, type and rate are as `Op` describes.
void verify_node(const Graph& graph, NodeId id);
/// Verifies every node, and that inputs and outputs are told apart by their names.
void verify(const Graph& graph);

}  // namespace sfumato::graph
