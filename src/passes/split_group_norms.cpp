#include "passes/split_group_norms.h"

#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

Graph split_group_norms(const Graph& graph) {
  Rewriter rewriter(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::GroupNorm) {
      rewriter.keep(id);
      continue;
    }
    const Node norm = rewriter.translate(id);
    const NodeId x = norm.operands[0];
    const auto [batch, height, width, channels] = norm.shape;
    const NodeId moments = rewriter.add(id, Op::RowMoments, {x}, {batch, height, 1, 2 * channels});
    const NodeId affine = rewriter.add(id, Op::GroupAffine, {moments, norm.operands[1], norm.operands[2]},
                                       {batch, 1, 1, 2 * channels}, norm.attributes);
    const NodeId factor = rewriter.add(id, Op::Slice, {affine}, {batch, 1, 1, channels}, {.begin = 0});
    const NodeId offset = rewriter.add(id, Op::Slice, {affine}, {batch, 1, 1, channels}, {.begin = channels});
    const NodeId scaled = rewriter.add(id, Op::Multiply, {x, factor}, norm.shape);
    rewriter.replace(id, rewriter.add({.op = Op::Add,
                                       .operands = {scaled, offset},
                                       .shape = norm.shape,
                                       .dtype = norm.dtype,
                                       .name = norm.name}));
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
