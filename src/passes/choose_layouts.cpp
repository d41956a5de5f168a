#include "passes/choose_layouts.h"

#include "passes/rewriter.h"

namespace sfumato::passes {

using namespace graph;

namespace {

Node held_as(Node weight, std::optional<DType> held) {
  const DType stored = weight.dtype;
  if (is_quantised(stored)) return weight;
  const DType readable = size_of(stored) == 1 ? DType::F16 : stored == DType::F64 ? DType::F32 : stored;
  weight.dtype = weight.recipe.dtype = weight.shape.pixels() == 1 ? DType::F32 : held.value_or(readable);
  return weight;
}

}  // namespace

Graph choose_layouts(const Graph& graph, const target::Target& target, std::optional<DType> held) {
  Rewriter rewriter(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node node = rewriter.translate(id);
    if (node.op == Op::Weight) node = held_as(std::move(node), held);
    if (node.op == Op::Linear || node.op == Op::Conv) {
      // Factors that already have the atom's type can be copied straight into shared memory.
      const bool as_bf16 = target.is_gpu() && node.attributes.factors == DType::BF16 && held == DType::F16;
      Node filter = held_as(graph.operand(id, 1), as_bf16 ? DType::BF16 : held);
      if (target.is_gpu()) {
        filter.recipe.taps = filter.shape.height * filter.shape.width;
      } else {
        filter.recipe.panel = target.panel_width(filter.shape.batch);
      }
      node.operands[1] = rewriter.add(std::move(filter));
    }
    rewriter.replace(id, rewriter.add(std::move(node)));
  }
  return std::move(rewriter).finish();
}

}  // namespace sfumato::passes
