#include "graph/builder.h"

#include <algorithm>

#include "graph/verifier.h"

namespace sfumato::graph {

Builder::Builder(std::string name) { graph_.name = std::move(name); }

NodeId Builder::input(std::string name, Shape shape, Rate rate, DType dtype) {
  return graph_.add({.op = Op::Input, .shape = shape, .dtype = dtype, .rate = rate, .name = std::move(name)});
}

NodeId Builder::weight(std::string tensor, Shape shape, DType stored) {
  const int64_t rows = shape.batch > 1 ? shape.batch : shape.height > 1 ? 1 : shape.width;
  return graph_.add({.op = Op::Weight,
                     .shape = shape,
                     .dtype = stored,
                     .rate = Rate::Model,
                     .name = tensor.substr(0, tensor.rfind('.')),
                     .recipe = {{tensor}, rows, shape.elements() / rows, stored}});
}

NodeId Builder::affine(NodeId x, float slope, float offset) {
  return append(Op::Affine, {x}, shape(x), {.slope = slope, .offset = offset});
}

NodeId Builder::slice(NodeId x, int64_t begin, int64_t channels) {
  return append(Op::Slice, {x}, shape(x).with_channels(channels), {.begin = begin});
}

NodeId Builder::concat(NodeId a, NodeId b) {
  return append(Op::Concat, {a, b}, shape(a).with_channels(shape(a).channels + shape(b).channels));
}

NodeId Builder::slice_batch(NodeId x, int64_t begin, int64_t images) {
  return append(Op::SliceBatch, {x}, shape(x).with_batch(images), {.begin = begin});
}

NodeId Builder::repeat(NodeId x, int64_t times) {
  return times == 1 ? x : append(Op::Repeat, {x}, shape(x).with_batch(shape(x).batch * times));
}

NodeId Builder::upsample(NodeId x, int64_t height, int64_t width) {
  return append(Op::Upsample, {x}, {shape(x).batch, height, width, shape(x).channels});
}

NodeId Builder::gather(NodeId table, NodeId ids) {
  return append(Op::Gather, {table, ids}, shape(ids).with_channels(shape(table).channels));
}

NodeId Builder::linear(NodeId x, NodeId matrix) {
  return append(Op::Linear, {x, matrix}, shape(x).with_channels(shape(matrix).batch));
}

NodeId Builder::conv(NodeId x, NodeId filter, int64_t stride) {
  const int64_t size = shape(filter).height;
  if (size == 1 && stride == 1) return linear(x, filter);
  const int64_t padding = size / 2;
  const auto extent = [&](int64_t before) { return (before + 2 * padding - size) / stride + 1; };
  const Shape in = shape(x);
  return append(Op::Conv, {x, filter}, {in.batch, extent(in.height), extent(in.width), shape(filter).batch},
                {.stride = stride, .padding = padding});
}

NodeId Builder::halving_conv(NodeId x, NodeId filter) {
  const Shape in = shape(x);
  return append(Op::Conv, {x, filter}, {in.batch, in.height / 2, in.width / 2, shape(filter).batch}, {.stride = 2});
}

NodeId Builder::attention(NodeId q, NodeId k, NodeId v, int64_t heads, bool causal) {
  return append(Op::Attention, {q, k, v}, shape(q), {.groups = heads, .causal = causal});
}

NodeId Builder::layer_norm(NodeId x, NodeId scale, NodeId shift, float epsilon) {
  return append(Op::LayerNorm, {x, scale, shift}, shape(x), {.epsilon = epsilon});
}

NodeId Builder::group_norm(NodeId x, NodeId scale, NodeId shift, int64_t groups, float epsilon) {
  return append(Op::GroupNorm, {x, scale, shift}, shape(x), {.groups = groups, .epsilon = epsilon});
}

NodeId Builder::group_affine(NodeId x, NodeId scale, NodeId shift, int64_t groups, float epsilon) {
  const auto [batch, height, width, channels] = shape(x);
  const NodeId moments = append(Op::RowMoments, {x}, {batch, height, 1, 2 * channels});
  return append(Op::GroupAffine, {moments, scale, shift}, {batch, 1, 1, 2 * channels},
                {.groups = groups, .epsilon = epsilon});
}

void Builder::output(std::string name, NodeId node) { graph_.outputs.push_back({std::move(name), node}); }

Graph Builder::finish() && {
  verify(graph_);
  return std::move(graph_);
}

NodeId Builder::binary(Op op, NodeId a, NodeId b) {
  const Shape left = shape(a);
  const Shape right = shape(b);
  return append(op, {a, b},
                {std::max(left.batch, right.batch), std::max(left.height, right.height),
                 std::max(left.width, right.width), std::max(left.channels, right.channels)});
}

NodeId Builder::append(Op op, std::vector<NodeId> operands, Shape result, Attributes attributes) {
  const auto weight = std::ranges::find_if(operands, [&](NodeId id) { return graph_[id].op == Op::Weight; });
  std::string name = graph_[weight != operands.end() ? *weight : operands.front()].name;
  const NodeId id = graph_.add(
      {.op = op, .operands = std::move(operands), .shape = result, .attributes = attributes, .name = std::move(name)});
  verify_node(graph_, id);
  return id;
}

}  // namespace sfumato::graph
