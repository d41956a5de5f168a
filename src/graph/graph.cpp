#include "graph/graph.h"

#include <algorithm>
#include <array>

namespace sfumato::graph {

std::string_view name_of(Op op) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"input",       "weight",     "add",         "subtract",    "multiply",   "divide", "affine",
       "leaky_relu",  "tanh",       "silu",        "gelu",        "quick_gelu", "slice",  "concat",
       "slice_batch", "repeat",     "upsample",    "gather",      "linear",     "conv",   "attention",
       "layer_norm",  "group_norm", "row_moments", "group_affine"});
  static_assert(kNames.size() == static_cast<size_t>(Op::GroupAffine) + 1);
  return kNames[static_cast<size_t>(op)];
}

NodeId Graph::add(Node node) {
  nodes.push_back(std::move(node));
  return size() - 1;
}

bool Graph::is_output(NodeId id) const {
  return std::ranges::any_of(outputs, [&](const Output& output) { return output.node == id; });
}

std::vector<std::vector<NodeId>> Graph::users() const {
  std::vector<std::vector<NodeId>> result(nodes.size());
  for (NodeId id = 0; id < size(); ++id) {
    for (const NodeId read : nodes[id].operands) result[read].push_back(id);
  }
  return result;
}

int64_t multiply_adds(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == Op::Linear || node.op == Op::Conv) return node.shape.pixels() * graph.operand(id, 1).shape.elements();
  if (node.op != Op::Attention) return 0;
  const Shape& keys = graph.operand(id, 1).shape;
  return 2 * node.shape.elements() * keys.height * keys.width;
}

}  // namespace sfumato::graph
