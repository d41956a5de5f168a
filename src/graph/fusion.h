#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace sfumato::graph {

/// A part of a graph that runs as one unit and writes one tensor: every node on the way from `operands` to `root`.
/// It has no meaning beyond that of its nodes, so the interpreter is its reference.
struct Fusion {
  NodeId root = 0;
  /// The one node that is neither element-wise nor a view. It picks the template. Nodes before it are computed as it
  /// loads, and nodes after it as it stores.
  std::optional<NodeId> anchor;
  /// What it reads from memory: leaves, and roots of earlier fusions.
  std::vector<NodeId> operands;

  bool reads(NodeId id) const;
};

/// The nodes that a fusion computes, in order.
std::vector<NodeId> members_of(const Graph& graph, const Fusion& fusion);
std::string print(const Graph& graph, std::span<const Fusion> fusions);

}  // namespace sfumato::graph
