#include "passes/add_branches.h"

#include <algorithm>
#include <set>

#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

namespace {

bool has_quantised_filter(const Graph& graph, NodeId id) {
  return (graph[id].op == Op::Linear || graph[id].op == Op::Conv) && is_quantised(graph.operand(id, 1).dtype);
}

Node factor_of(Node filter, Factor factor, int64_t rank) {
  filter.shape = factor == Factor::Down ? filter.shape.with_batch(rank) : Shape{filter.shape.batch, 1, 1, rank};
  filter.dtype = DType::F16;
  filter.recipe = {.tensors = {factor_name(filter.recipe.tensors.front(), factor)},
                   .rows = filter.shape.batch,
                   .columns = filter.shape.with_batch(1).elements(),
                   .dtype = filter.dtype,
                   .factor = factor};
  return filter;
}

}  // namespace

Graph add_branches(const Graph& graph, const std::function<int64_t(const std::string&)>& rank_of) {
  const auto rank_at = [&](NodeId id) { return rank_of(graph.operand(id, 1).recipe.tensors.front()); };
  std::set<Op> branched;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (has_quantised_filter(graph, id) && rank_at(id) > 0) branched.insert(graph[id].op);
  }

  Rewriter rewriter(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!has_quantised_filter(graph, id) || !branched.contains(graph[id].op)) {
      rewriter.keep(id);
      continue;
    }
    const Node product = rewriter.translate(id);
    const Node& filter = graph.operand(id, 1);
    const int64_t rank = round_up(std::max<int64_t>(rank_at(id), 1), kRankStep);
    const NodeId down = rewriter.add(factor_of(filter, Factor::Down, rank));
    const NodeId narrowed = rewriter.add(id, product.op, {product.operands[0], down}, product.shape.with_channels(rank),
                                         product.attributes);
    const NodeId up = rewriter.add(factor_of(filter, Factor::Up, rank));
    const NodeId change = rewriter.add(id, Op::Linear, {narrowed, up}, product.shape);
    // The product comes last, and so keeps the work that follows it.
    const NodeId plain = rewriter.add(product);
    rewriter.replace(id, rewriter.add(id, Op::Add, {plain, change}, product.shape));
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
