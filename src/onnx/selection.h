#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "onnx/dialect.h"

namespace sfumato::onnx {

/// Nodes of a graph that are translated together.
struct Step {
  /// With each one's `operands`; then its `weights`. Brackets mark what may be absent.
  enum class Pattern : uint8_t {
    Single,   ///< The anchor alone, with its own operands.
    Product,  ///< x; [bias]: a Linear or Conv.
    Norm,     ///< x, [skip]; [bias]: a norm of their sum. A GroupNorm's SiLU is the result, if it has one.
    // The rest take only tokens.
    Attention,        ///< q, k, v; [their three biases].
    PackedAttention,  ///< [q], source; the matrices that make of the source [q,] k and v.
    BiasGelu,         ///< x; bias.
    BiasSplitGelu,    ///< x; bias: the first half of their sum times the GELU of the second.
    BiasAdd,          ///< x, skip; bias.
  };

  Pattern pattern = Pattern::Single;
  /// The node whose attributes apply.
  graph::NodeId anchor = 0;
  graph::NodeId result = 0;
  std::vector<graph::NodeId> operands;
  std::vector<graph::NodeId> weights;
  /// The sum that a norm takes, if other nodes read it too.
  std::optional<graph::NodeId> sum;
};

/// The channels in each of a GroupNorm's groups, or of an Attention's heads.
inline int64_t group_width(const graph::Node& node) { return node.shape.channels / node.attributes.groups; }

/// Covers what the outputs need with the largest patterns that the dialect has ops for. Each step comes after those
/// that give its operands. The graph must be as a model built it, before any pass.
std::vector<Step> select_steps(const graph::Graph& graph, const Dialect& dialect);

}  // namespace sfumato::onnx
