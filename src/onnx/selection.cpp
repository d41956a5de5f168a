#include "onnx/selection.h"

#include <algorithm>
#include <utility>

namespace sfumato::onnx {
namespace {

using graph::NodeId;
using graph::Op;
using Pattern = Step::Pattern;

/// Works back from the outputs, so that a pattern is tried before any of its parts.
class Selector {
 public:
  Selector(const graph::Graph& graph, const Dialect& dialect)
      : graph_(graph), dialect_(dialect), users_(graph.users()), steps_(graph.size()) {}

  std::vector<Step> select() && {
    std::vector<bool> is_needed(graph_.size());
    for (const graph::Output& output : graph_.outputs) is_needed[output.node] = true;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (!is_needed[id] || is_leaf(graph_[id].op) || steps_[id]) continue;
      Step step = match(id).value_or(Step{Pattern::Single, id, id, graph_[id].operands});
      for (const NodeId operand : step.operands) is_needed[operand] = true;
      // Others may read the sum before its norm, which needs nothing else and so can move up.
      const NodeId position = step.sum.value_or(id);
      steps_[position] = std::move(step);
    }
    std::vector<Step> ordered;
    for (std::optional<Step>& step : steps_) {
      if (step) ordered.push_back(std::move(*step));
    }
    return ordered;
  }

 private:
  NodeId operand(NodeId id, int index) const { return graph_[id].operands[index]; }
  bool is(NodeId id, Op op) const { return graph_[id].op == op; }
  /// Whether its readers are so many, which makes it theirs to absorb.
  bool is_private(NodeId id, size_t readers = 1) const { return users_[id].size() == readers && !graph_.is_output(id); }
  bool is_private(NodeId id, Op op) const { return is(id, op) && is_private(id); }

  bool adds_bias_to(NodeId id, Op product) const {
    return is(id, Op::Add) && is_private(operand(id, 0), product) && is(operand(id, 1), Op::Weight) &&
           graph_.operand(id, 1).shape.pixels() == 1;
  }
  /// A convolution adds its bias for nothing, but MatMul has none.
  bool can_give_up_bias(NodeId id) const { return adds_bias_to(id, Op::Linear) && is_private(id); }
  /// Has the step read that operand before its bias is added.
  void take_bias(Step& step, size_t index) const {
    step.weights.push_back(operand(step.operands[index], 1));
    step.operands[index] = operand(step.operands[index], 0);
  }

  std::optional<Step> match(NodeId id) const {
    switch (graph_[id].op) {
      case Op::Linear:
      case Op::Conv: return Step{Pattern::Product, id, id, {operand(id, 0)}};
      case Op::Add: return match_add(id);
      case Op::LayerNorm:
      case Op::GroupNorm: return norm(id, id);
      case Op::Silu:
        if (dialect_.fuses() && is_private(operand(id, 0), Op::GroupNorm)) return norm(operand(id, 0), id);
        return std::nullopt;
      case Op::Attention: return attention(id);
      case Op::Gelu: return match_bias_gelu(id);
      case Op::Multiply: return match_bias_split_gelu(id);
      default: return std::nullopt;
    }
  }

  std::optional<Step> match_add(NodeId id) const {
    const NodeId left = operand(id, 0);
    const NodeId right = operand(id, 1);
    if (adds_bias_to(id, Op::Linear) || adds_bias_to(id, Op::Conv)) {
      return Step{Pattern::Product, left, id, {operand(left, 0)}, {right}};
    }
    // BiasAdd takes tokens, so it pays only where the next op does too.
    const bool feeds_linear = is_private(id) && is(users_[id][0], Op::Linear);
    if (!feeds_linear || !dialect_.has_bias_add(graph_[id].shape.channels) || !can_give_up_bias(left) ||
        is(right, Op::Weight) || graph_[left].shape != graph_[right].shape) {
      return std::nullopt;
    }
    Step step{Pattern::BiasAdd, id, id, {left, right}};
    take_bias(step, 0);
    return step;
  }

  bool can_absorb_sum(NodeId norm) const {
    const NodeId sum = operand(norm, 0);
    const bool is_group_norm = is(norm, Op::GroupNorm);
    if (!(is_group_norm ? dialect_.has_skip_group_norm() : dialect_.fuses())) return false;
    if (!is(sum, Op::Add) || steps_[sum] || is(operand(sum, 0), Op::Weight) || is(operand(sum, 1), Op::Weight)) {
      return false;
    }
    const Shape& whole = graph_[sum].shape;
    const Shape& skip = graph_.operand(sum, 1).shape;
    return graph_.operand(sum, 0).shape == whole &&
           (skip == whole || (is_group_norm && skip == Shape{whole.batch, 1, 1, whole.channels}));
  }

  Step norm(NodeId anchor, NodeId result) const {
    const NodeId x = operand(anchor, 0);
    if (!can_absorb_sum(anchor)) return {Pattern::Norm, anchor, result, {x}};
    Step step{Pattern::Norm, anchor, result, graph_[x].operands};
    if (!is_private(x)) step.sum = x;
    for (const size_t index : {0, 1}) {
      if (step.weights.empty() && can_give_up_bias(step.operands[index])) take_bias(step, index);
    }
    return step;
  }

  Step attention(NodeId id) const {
    Step step{Pattern::Attention, id, id, graph_[id].operands};
    if (dialect_.fuses() && std::ranges::all_of(step.operands, [&](NodeId x) { return can_give_up_bias(x); })) {
      for (const size_t index : {0, 1, 2}) take_bias(step, index);
      return step;
    }
    const NodeId q = operand(id, 0);
    const NodeId k = operand(id, 1);
    const NodeId v = operand(id, 2);
    const bool may_pack = dialect_.packs_projections(group_width(graph_[id])) && !graph_[id].attributes.causal;
    if (!may_pack || !is_private(k, Op::Linear)) return step;
    const NodeId source = operand(k, 0);
    const auto projects_source = [&](NodeId x) { return is_private(x, Op::Linear) && operand(x, 0) == source; };
    if (!projects_source(v)) return step;
    if (!projects_source(q)) return {Pattern::PackedAttention, id, id, {q, source}, {operand(k, 1), operand(v, 1)}};
    return {Pattern::PackedAttention, id, id, {source}, {operand(q, 1), operand(k, 1), operand(v, 1)}};
  }

  std::optional<Step> match_bias_gelu(NodeId id) const {
    if (!dialect_.fuses() || !can_give_up_bias(operand(id, 0))) return std::nullopt;
    Step step{Pattern::BiasGelu, id, id, {operand(id, 0)}};
    take_bias(step, 0);
    return step;
  }

  std::optional<Step> match_bias_split_gelu(NodeId id) const {
    const NodeId value = operand(id, 0);
    const NodeId gelu = operand(id, 1);
    if (!is_private(value, Op::Slice) || !is_private(gelu, Op::Gelu)) return std::nullopt;
    const NodeId gate = operand(gelu, 0);
    const NodeId both = operand(value, 0);
    const int64_t half = graph_[id].shape.channels;
    const bool takes_halves = is_private(gate, Op::Slice) && operand(gate, 0) == both &&
                              graph_[both].shape.channels == 2 * half && graph_[value].attributes.begin == 0 &&
                              graph_[gate].attributes.begin == half;
    if (!takes_halves || !is_private(both, 2) || !adds_bias_to(both, Op::Linear) ||
        !dialect_.has_bias_split_gelu(2 * half)) {
      return std::nullopt;
    }
    Step step{Pattern::BiasSplitGelu, id, id, {both}};
    take_bias(step, 0);
    return step;
  }

  const graph::Graph& graph_;
  const Dialect& dialect_;
  std::vector<std::vector<NodeId>> users_;
  /// By the node at which each is taken.
  std::vector<std::optional<Step>> steps_;
};

}  // namespace

std::vector<Step> select_steps(const graph::Graph& graph, const Dialect& dialect) {
  return Selector(graph, dialect).select();
}

}  // namespace sfumato::onnx
