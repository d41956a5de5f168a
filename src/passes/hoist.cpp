#include "passes/hoist.h"

#include <algorithm>

#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

Graph hoist(const Graph& graph) {
  Graph labelled = graph;
  for (Node& node : labelled.nodes) {
    if (is_leaf(node.op)) continue;
    node.rate = Rate::Model;
    for (const NodeId operand : node.operands) node.rate = std::max(node.rate, labelled[operand].rate);
  }
  Rewriter rewriter(labelled);
  for (const Rate rate : {Rate::Model, Rate::Request, Rate::Step}) {
    for (NodeId id = 0; id < labelled.size(); ++id) {
      if (labelled[id].rate == rate) rewriter.keep(id);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
