#include "passes/split_weights.h"

#include <algorithm>
#include <bit>

#include "base/quantisation.h"
#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

namespace {

/// The output channels of each part but the last: about equal, and a multiple of wide vectors if there is room.
int64_t part_channels(int64_t channels, uint64_t weight_bytes, const target::Target& target) {
  const uint64_t fitting = std::max<uint64_t>(target.max_buffer_bytes / ceil_div(weight_bytes, channels), 1);
  const uint64_t multiple = std::min<uint64_t>(std::bit_floor(fitting), 64);
  const int64_t parts = ceil_div(channels, fitting / multiple * multiple);
  return round_up(ceil_div(channels, parts), multiple);
}

/// What gives `count` output channels from `first` on: a table's columns, or a filter's rows.
Node part_of(Node weight, bool is_table, int64_t first, int64_t count) {
  WeightRecipe& recipe = weight.recipe;
  recipe.cut = {is_table ? 0 : first, is_table ? first : 0, recipe.columns};
  (is_table ? weight.shape.channels : weight.shape.batch) = count;
  (is_table ? recipe.columns : recipe.rows) = count;
  return weight;
}

}  // namespace

Graph split_weights(const Graph& graph, const target::Target& target) {
  Rewriter rewriter(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool is_table = node.op == Op::Gather;
    const int slot = is_table ? 0 : 1;
    const bool has_weight = is_table || node.op == Op::Linear || node.op == Op::Conv;
    if (!has_weight || graph.operand(id, slot).recipe.bytes() <= target.max_buffer_bytes) {
      rewriter.keep(id);
      continue;
    }
    const Node& weight = graph.operand(id, slot);
    int64_t step = part_channels(node.shape.channels, weight.recipe.bytes(), target);
    if (is_table && is_quantised(weight.dtype)) step = round_up(step, kBlockSize);
    NodeId joined = 0;
    for (int64_t first = 0; first < node.shape.channels; first += step) {
      Node part = rewriter.translate(id);
      part.shape.channels = std::min(step, node.shape.channels - first);
      part.operands[slot] = rewriter.add(part_of(weight, is_table, first, part.shape.channels));
      const Shape so_far = node.shape.with_channels(first + part.shape.channels);
      const NodeId added = rewriter.add(std::move(part));
      joined = first == 0 ? added
                          : rewriter.add({Op::Concat, {joined, added}, so_far, {}, node.dtype, node.rate, node.name});
    }
    rewriter.replace(id, joined);
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
