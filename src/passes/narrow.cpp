#include "passes/narrow.h"

#include <algorithm>

#include "passes/hoist.h"

namespace sfumato::passes {

using namespace graph;

namespace {

/// Whether the value is a norm's result, perhaps viewed or activated. No activation is larger than its argument.
bool follows_norm(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == Op::LayerNorm || node.op == Op::GroupNorm) return true;
  const bool is_activation = is_elementwise(node.op) && node.operands.size() == 1 && node.op != Op::Affine;
  return (is_activation || is_view(node.op)) &&
         std::ranges::all_of(node.operands, [&](NodeId operand) { return follows_norm(graph, operand); });
}

Graph with_bf16_factors(Graph graph) {
  for (Node& node : graph.nodes) {
    if (node.op == Op::Linear || node.op == Op::Conv || node.op == Op::Attention) node.attributes.factors = DType::BF16;
  }
  return graph;
}

/// What runs once for a request has no time to save, and a prompt's embedding has outliers that bytes would suffer
/// from.
Graph with_integer_factors(const Graph& graph, const MatrixAtom& atom) {
  // With fewer channels, finding the scales costs more than the products.
  constexpr int64_t kLeastChannels = 32;
  Graph labelled = hoist(graph);
  for (Node& node : labelled.nodes) {
    if (node.op != Op::Linear || node.rate != Rate::Step) continue;
    // A branch is too narrow to gain.
    if (labelled[node.operands[1]].recipe.factor != Factor::None) continue;
    const int64_t inputs = labelled[node.operands[0]].shape.channels;
    if (inputs % atom.depth == 0 && std::min(inputs, node.shape.channels) >= kLeastChannels) {
      node.attributes.factors = DType::I8;
    }
  }
  return labelled;
}

}  // namespace

Graph narrow(Graph graph, const target::Target& target, Precision precision) {
  if (const auto atom = target.integer_atom(); atom && precision == Precision::Integer) {
    return with_integer_factors(graph, *atom);
  }
  if (precision == Precision::BrainFloat && target.atom_for(DType::BF16)) return with_bf16_factors(std::move(graph));
  if (precision == Precision::Single || !target.stores_halves) return graph;
  const DType wide_ranging = target.atom_for(DType::BF16) ? DType::BF16 : DType::F32;
  const auto narrowest = [&](NodeId id) {
    return precision == Precision::Half || follows_norm(graph, id) ? DType::F16 : wide_ranging;
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph.nodes[id];
    if (!is_leaf(node.op) && !graph.is_output(id)) node.dtype = narrowest(id);
    if (node.op == Op::Linear || node.op == Op::Conv) node.attributes.factors = narrowest(node.operands[0]);
    if (node.op == Op::Attention) node.attributes.factors = narrowest(id);
  }
  return graph;
}

}  // namespace sfumato::passes
