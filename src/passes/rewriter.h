#pragma once

#include <vector>

#include "graph/graph.h"

namespace sfumato::passes {

/// Builds a pass's result. The pass visits the source's nodes, operands first, and says what stands for each.
class Rewriter {
 public:
  explicit Rewriter(const graph::Graph& source);

  /// The source's node, reading what stands for its operands.
  graph::Node translate(graph::NodeId id) const;
  /// Adds a node to the result. Its operands are the result's.
  graph::NodeId add(graph::Node node) { return result_.add(std::move(node)); }
  /// Adds an op that is named after the source's node `origin`.
  graph::NodeId add(graph::NodeId origin, graph::Op op, std::vector<graph::NodeId> operands, Shape shape,
                    graph::Attributes attributes = {});
  void replace(graph::NodeId id, graph::NodeId with) { replacements_[id] = with; }
  void keep(graph::NodeId id) { replace(id, add(translate(id))); }

  /// The result, without the nodes that no output needs. Inputs always stay.
  graph::Graph finish() &&;

 private:
  graph::Graph with_outputs() &&;

  const graph::Graph& source_;
  graph::Graph result_;
  std::vector<graph::NodeId> replacements_;
};

}  // namespace sfumato::passes
