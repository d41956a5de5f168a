#pragma once

#include <string>

#include "graph/graph.h"

namespace sfumato::graph {

/// Writes a graph one op at a time, working out shapes and verifying each node. `Op` says what the ops mean.
class Builder {
 public:
  explicit Builder(std::string name);

  Shape shape(NodeId id) const { return graph_[id].shape; }

  NodeId input(std::string name, Shape shape, Rate rate, DType dtype = DType::F32);
  /// A vector is {1, 1, 1, n}, a table {1, 1, rows, n}, a matrix {outputs, 1, 1, inputs} and a filter
  /// {outputs, size, size, inputs}. Ops that read a weight are named after it in dumps and profiles.
  NodeId weight(std::string tensor, Shape shape, DType stored);

  NodeId add(NodeId a, NodeId b) { return binary(Op::Add, a, b); }
  NodeId subtract(NodeId a, NodeId b) { return binary(Op::Subtract, a, b); }
  NodeId multiply(NodeId a, NodeId b) { return binary(Op::Multiply, a, b); }
  NodeId divide(NodeId a, NodeId b) { return binary(Op::Divide, a, b); }
  /// Its numbers become constants of the kernel, so they are for what an architecture fixes.
  NodeId affine(NodeId x, float slope, float offset = 0);
  NodeId relu(NodeId x) { return leaky_relu(x, 0); }
  NodeId leaky_relu(NodeId x, float slope) { return append(Op::LeakyRelu, {x}, shape(x), {.slope = slope}); }
  NodeId tanh(NodeId x) { return append(Op::Tanh, {x}, shape(x)); }
  NodeId silu(NodeId x) { return append(Op::Silu, {x}, shape(x)); }
  NodeId gelu(NodeId x) { return append(Op::Gelu, {x}, shape(x)); }
  NodeId quick_gelu(NodeId x) { return append(Op::QuickGelu, {x}, shape(x)); }

  NodeId slice(NodeId x, int64_t begin, int64_t channels);
  NodeId concat(NodeId a, NodeId b);
  NodeId slice_batch(NodeId x, int64_t begin, int64_t images);
  NodeId repeat(NodeId x, int64_t times);
  NodeId upsample(NodeId x, int64_t height, int64_t width);

  NodeId gather(NodeId table, NodeId ids);
  NodeId linear(NodeId x, NodeId matrix);
  /// Pads by half the filter on every side. A 1x1 filter with stride 1 gives a Linear.
  NodeId conv(NodeId x, NodeId filter, int64_t stride = 1);
  /// With stride 2, and padded only below and to the right.
  NodeId halving_conv(NodeId x, NodeId filter);
  NodeId attention(NodeId q, NodeId k, NodeId v, int64_t heads, bool causal = false);
  NodeId layer_norm(NodeId x, NodeId scale, NodeId shift, float epsilon);
  NodeId group_norm(NodeId x, NodeId scale, NodeId shift, int64_t groups, float epsilon);
  /// The GroupAffine that the same norm would apply.
  NodeId group_affine(NodeId x, NodeId scale, NodeId shift, int64_t groups, float epsilon);

  /// An output is a computed node, and has one name.
  void output(std::string name, NodeId node);
  Graph finish() &&;

 private:
  NodeId binary(Op op, NodeId a, NodeId b);
  NodeId append(Op op, std::vector<NodeId> operands, Shape result, Attributes attributes = {});

  Graph graph_;
};

}  // namespace sfumato::graph
