#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

Rewriter::Rewriter(const Graph& source) : source_(source), result_{source.name}, replacements_(source.size(), -1) {}

Node Rewriter::translate(NodeId id) const {
  Node node = source_[id];
  for (NodeId& operand : node.operands) operand = replacements_[operand];
  return node;
}

NodeId Rewriter::add(NodeId origin, Op op, std::vector<NodeId> operands, Shape shape, Attributes attributes) {
  return add({op, std::move(operands), shape, attributes, DType::F32, source_[origin].rate, source_[origin].name});
}

Graph Rewriter::with_outputs() && {
  for (const Output& output : source_.outputs) result_.outputs.push_back({output.name, replacements_[output.node]});
  return std::move(result_);
}

Graph Rewriter::finish() && {
  const Graph whole = std::move(*this).with_outputs();
  std::vector<bool> needed(whole.size());
  for (const Output& output : whole.outputs) needed[output.node] = true;
  for (NodeId id = whole.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    for (const NodeId operand : whole[id].operands) needed[operand] = true;
  }
  Rewriter pruner(whole);
  for (NodeId id = 0; id < whole.size(); ++id) {
    if (needed[id] || whole[id].op == Op::Input) pruner.keep(id);
  }
  return std::move(pruner).with_outputs();
}

}  // namespace sfumato::passes
