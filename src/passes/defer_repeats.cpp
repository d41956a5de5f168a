#include "passes/defer_repeats.h"

#include <optional>

#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

namespace {

/// A value that is `times` copies of the result's node `single`.
struct Copies {
  NodeId single = 0;
  int64_t times = 1;
};

/// How many copies of one result the node would compute.
int64_t copies_made(const Graph& graph, NodeId id, const std::vector<Copies>& copies) {
  const Node& node = graph[id];
  if (node.op == Op::SliceBatch) return 1;
  std::optional<int64_t> common;
  for (size_t index = 0; index < node.operands.size(); ++index) {
    const NodeId operand = node.operands[index];
    const bool is_filter = index == 1 && (node.op == Op::Linear || node.op == Op::Conv);
    if (is_filter || graph[operand].shape.batch == 1) continue;
    if (common && *common != copies[operand].times) return 1;
    common = copies[operand].times;
  }
  return common.value_or(1);
}

}  // namespace

Graph defer_repeats(const Graph& graph) {
  Rewriter rewriter(graph);
  std::vector<Copies> copies(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::Repeat) {
      const Copies& inner = copies[node.operands[0]];
      copies[id] = {inner.single, inner.times * node.shape.batch / graph.operand(id, 0).shape.batch};
    } else if (const int64_t times = copies_made(graph, id, copies); times > 1) {
      Node once = node;
      once.shape.batch /= times;
      for (NodeId& operand : once.operands) operand = copies[operand].single;
      copies[id] = {rewriter.add(std::move(once)), times};
    } else {
      copies[id] = {rewriter.add(rewriter.translate(id)), 1};
    }
    // Repeats that turn out not to be needed are dropped at the end.
    const auto [single, times] = copies[id];
    rewriter.replace(id, times == 1 ? single : rewriter.add(id, Op::Repeat, {single}, node.shape));
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
