#include "graph/verifier.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "graph/printer.h"

namespace sfumato::graph {
namespace {

size_t operand_count(Op op) {
  switch (op) {
    case Op::Input:
    case Op::Weight: return 0;
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide:
    case Op::Concat:
    case Op::Gather:
    case Op::Linear:
    case Op::Conv: return 2;
    case Op::Attention:
    case Op::LayerNorm:
    case Op::GroupNorm:
    case Op::GroupAffine: return 3;
    default: return 1;
  }
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const auto fits = [](int64_t extent, int64_t full) { return extent == 1 || extent == full; };
  return fits(from.batch, to.batch) && fits(from.height, to.height) && fits(from.width, to.width) &&
         fits(from.channels, to.channels);
}

bool shapes_agree(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Shape& out = node.shape;
  const Attributes& attributes = node.attributes;
  const auto in = [&](int index) -> const Shape& { return graph.operand(id, index).shape; };
  const auto has_vectors_of = [&](int64_t channels) { return in(1) == Shape{1, 1, 1, channels} && in(2) == in(1); };
  const auto filter_fits = [&] {
    return graph.operand(id, 1).op == Op::Weight && in(1).height == in(1).width && in(1).channels == in(0).channels &&
           in(1).batch == out.channels;
  };
  switch (node.op) {
    case Op::Input: return true;
    case Op::Weight: return node.recipe.rows * node.recipe.columns == out.elements() && node.recipe.dtype == node.dtype;
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide: return broadcasts_to(in(0), out) && broadcasts_to(in(1), out);
    case Op::Affine:
    case Op::LeakyRelu:
    case Op::Tanh:
    case Op::Silu:
    case Op::Gelu:
    case Op::QuickGelu: return in(0) == out;
    case Op::Slice:
      return out == in(0).with_channels(out.channels) && attributes.begin >= 0 &&
             attributes.begin + out.channels <= in(0).channels;
    case Op::Concat:
      return in(0) == in(1).with_channels(in(0).channels) &&
             out == in(0).with_channels(in(0).channels + in(1).channels);
    case Op::SliceBatch:
      return out == in(0).with_batch(out.batch) && attributes.begin >= 0 && attributes.begin + out.batch <= in(0).batch;
    case Op::Repeat: return out == in(0).with_batch(out.batch) && out.batch % in(0).batch == 0;
    case Op::Upsample: return in(0) == Shape{out.batch, ceil_div(out.height, 2), ceil_div(out.width, 2), out.channels};
    case Op::Gather:
      return broadcasts_to(in(0), {out.batch, 1, in(0).width, out.channels}) && in(1) == out.with_channels(1);
    case Op::Linear: return filter_fits() && in(1).height == 1 && out == in(0).with_channels(out.channels);
    case Op::Conv: return filter_fits() && out.batch == in(0).batch && attributes.stride > 0 && attributes.padding >= 0;
    case Op::Attention:
      return in(0) == out && in(1) == in(2) && in(1).batch == out.batch && in(1).channels == out.channels &&
             out.channels % attributes.groups == 0;
    case Op::LayerNorm:
    case Op::GroupNorm: return in(0) == out && has_vectors_of(out.channels) && out.channels % attributes.groups == 0;
    case Op::RowMoments: return out == Shape{in(0).batch, in(0).height, 1, 2 * in(0).channels};
    case Op::GroupAffine:
      return out == Shape{in(0).batch, 1, 1, in(0).channels} && in(0).width == 1 && has_vectors_of(out.channels / 2) &&
             out.channels % (2 * attributes.groups) == 0;
  }
  return false;
}

}  // namespace

void verify_node(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    std::string message = fmt::format("in graph '{}', {}:\n  {}", graph.name, rule, print_node(graph, id));
    for (const NodeId operand : node.operands) {
      if (operand >= 0 && operand < id) message += "\n  " + print_node(graph, operand);
    }
    fail_with_message(Fault::Internal, message);
  };
  require(node.operands.size() == operand_count(node.op), "an op has the wrong number of operands");
  for (size_t index = 0; index < node.operands.size(); ++index) {
    const NodeId operand = node.operands[index];
    require(operand >= 0 && operand < id, "an operand does not come before its user");
    require(graph[operand].rate <= node.rate, "a node runs less often than its operand changes");
    const bool is_ids = node.op == Op::Gather && index == 1;
    const DType dtype = graph[operand].dtype;
    const bool is_real = is_float(dtype) || (is_quantised(dtype) && graph[operand].op == Op::Weight);
    require(is_ids ? dtype == DType::I32 : is_real, "an operand has the wrong type");
  }
  const Shape& shape = node.shape;
  require(std::min({shape.batch, shape.height, shape.width, shape.channels, node.attributes.groups}) > 0,
          "an extent is not positive");
  require(node.op != Op::LeakyRelu || (node.attributes.slope >= 0 && node.attributes.slope <= 1),
          "a slope is not from 0 to 1");
  require(shapes_agree(graph, id), "shapes do not agree");
}

void verify(const Graph& graph) {
  std::set<std::string_view> names;
  const auto claim = [&](std::string_view name) {
    ensure(names.insert(name).second, "graph '{}' uses the name '{}' twice", graph.name, name);
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    verify_node(graph, id);
    if (graph[id].op == Op::Input) claim(graph[id].name);
  }
  std::set<NodeId> results;
  for (const Output& output : graph.outputs) {
    claim(output.name);
    ensure(output.node >= 0 && output.node < graph.size() && !is_leaf(graph[output.node].op) &&
               results.insert(output.node).second,
           "output '{}' of graph '{}' is not a computed node of its own", output.name, graph.name);
  }
}

}  // namespace sfumato::graph
