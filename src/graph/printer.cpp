#include "graph/printer.h"

#include <fmt/ranges.h>

namespace sfumato::graph {
namespace {

std::string print_attributes(const Node& node) {
  const Attributes& attributes = node.attributes;
  switch (node.op) {
    case Op::Weight:
      return fmt::format(" {}{}", fmt::join(node.recipe.tensors, " + "),
                         node.recipe.panel != 0 ? fmt::format(" panel={}", node.recipe.panel) : "");
    case Op::Affine: return fmt::format(" slope={} offset={}", attributes.slope, attributes.offset);
    case Op::LeakyRelu: return fmt::format(" slope={}", attributes.slope);
    case Op::Slice:
    case Op::SliceBatch: return fmt::format(" begin={}", attributes.begin);
    case Op::Conv: return fmt::format(" stride={} padding={}", attributes.stride, attributes.padding);
    case Op::Attention: return fmt::format(" heads={}{}", attributes.groups, attributes.causal ? " causal" : "");
    case Op::LayerNorm: return fmt::format(" epsilon={}", attributes.epsilon);
    case Op::GroupNorm:
    case Op::GroupAffine: return fmt::format(" groups={} epsilon={}", attributes.groups, attributes.epsilon);
    default: return "";
  }
}

}  // namespace

std::string print_node(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const std::string operands = node.operands.empty() ? "" : fmt::format("(%{})", fmt::join(node.operands, ", %"));
  const DType factors = node.attributes.factors;
  const std::string attributes =
      print_attributes(node) + (factors == DType::F32 ? "" : fmt::format(" factors={}", name_of(factors)));
  return fmt::format("%{} = {}{}{} : {} {} @{}{}", id, name_of(node.op), operands, attributes, name_of(node.dtype),
                     to_string(node.shape), name_of(node.rate), node.op == Op::Weight ? "" : "  # " + node.name);
}

std::string print(const Graph& graph) {
  std::string text = fmt::format("graph {} {{\n", graph.name);
  for (NodeId id = 0; id < graph.size(); ++id) text += fmt::format("  {}\n", print_node(graph, id));
  for (const Output& output : graph.outputs) text += fmt::format("  output {} = %{}\n", output.name, output.node);
  return text + "}\n";
}

}  // namespace sfumato::graph
