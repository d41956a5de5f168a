#include "passes/quantise.h"

#include "base/quantisation.h"

namespace sfumato::passes {

using namespace graph;

Graph quantise(Graph graph, std::optional<DType> asked) {
  for (Node& node : graph.nodes) {
    if (node.op != Op::Weight || !asked) continue;
    WeightRecipe& recipe = node.recipe;
    if (is_quantised(*asked)) {
      recipe.dtype = quantised_type(*asked, recipe.tensors.front(), recipe.rows, recipe.columns);
    } else if (is_quantised(recipe.dtype)) {
      // As the tensors beside it usually are, so that it stacks with them. `choose_layouts` gives all the type asked
      // for.
      recipe.dtype = DType::F16;
    }
    node.dtype = recipe.dtype;
  }
  return graph;
}

}  // namespace sfumato::passes
