#include "passes/merge_projections.h"

#include <algorithm>
#include <map>

#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

namespace {

struct Merger {
  Node matrix;
  int members = 0;
  /// The merged Linear, once it is in the result.
  NodeId linear = -1;
};

struct Membership {
  size_t merger = 0;
  int64_t first_output = 0;
};

void stack(Node& matrix, const Node& below) {
  matrix.recipe.tensors.insert(matrix.recipe.tensors.end(), below.recipe.tensors.begin(), below.recipe.tensors.end());
  matrix.recipe.rows = matrix.shape.batch += below.shape.batch;
}

}  // namespace

Graph merge_projections(const Graph& graph, const target::Target& target, std::optional<DType> held) {
  // Streaming needs room for the largest weight, which a small card can ill spare.
  constexpr uint64_t kMostOnAGpu = 128 << 20;
  const uint64_t most_bytes =
      target.is_gpu() ? std::min(target.max_buffer_bytes, kMostOnAGpu) : target.max_buffer_bytes;
  std::vector<Merger> mergers;
  std::map<NodeId, Membership> memberships;
  std::map<std::pair<NodeId, DType>, size_t> open;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::Linear || graph.operand(id, 1).recipe.factor != Factor::None) continue;
    const Node& matrix = graph.operand(id, 1);
    const DType type = is_quantised(matrix.dtype) ? matrix.dtype : held.value_or(matrix.dtype);
    const auto [entry, is_first] = open.try_emplace({graph[id].operands[0], type});
    // Counted as f32, the widest that it may come to be held in.
    const auto fits = [&](const Node& stacked) {
      return (stacked.shape.elements() + matrix.shape.elements()) * sizeof(float) <= most_bytes;
    };
    if (is_first || !fits(mergers[entry->second].matrix)) {
      entry->second = mergers.size();
      mergers.push_back({matrix});
    } else {
      stack(mergers[entry->second].matrix, matrix);
    }
    Merger& merger = mergers[entry->second];
    memberships[id] = {entry->second, merger.matrix.shape.batch - matrix.shape.batch};
    ++merger.members;
  }

  Rewriter rewriter(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto membership = memberships.find(id);
    if (membership == memberships.end() || mergers[membership->second.merger].members == 1) {
      rewriter.keep(id);
      continue;
    }
    Merger& merger = mergers[membership->second.merger];
    if (merger.linear < 0) {
      merger.linear = rewriter.add(id, Op::Linear, {rewriter.translate(id).operands[0], rewriter.add(merger.matrix)},
                                   graph[id].shape.with_channels(merger.matrix.shape.batch));
    }
    rewriter.replace(
        id, rewriter.add(id, Op::Slice, {merger.linear}, graph[id].shape, {.begin = membership->second.first_output}));
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
