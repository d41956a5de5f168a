#include "onnx/values.h"

#include "base/error.h"

namespace sfumato::onnx {

using graph::NodeId;
using graph::Op;

namespace {

bool is_one_pixel(const Shape& shape) { return shape.height == 1 && shape.width == 1; }

}  // namespace

Values::Values(const graph::Graph& graph, const Dialect& dialect, Builder& builder)
    : graph_(graph), dialect_(dialect), builder_(builder), held_(graph.size()) {}

void Values::define(NodeId id, Layout layout, Value value) {
  const Shape& shape = graph_[id].shape;
  if (layout == Layout::Image) sizes_.try_emplace({shape.height, shape.width}, Size{value});
  held_[id].layout = layout;
  held_[id].in(layout) = std::move(value);
}

Value Values::get(NodeId id, Layout layout) {
  Held& held = held_[id];
  Value& value = held.in(layout);
  if (!value.empty()) return value;
  if (graph_[id].op == Op::Weight) return value = broadcast_weight(id, layout);
  ensure(!held.in(held.layout).empty(), "'{}' is read before it is translated", graph_[id].name);
  return value = layout == Layout::Image ? as_image(id) : as_tokens(id);
}

std::vector<Value> Values::get(std::span<const NodeId> ids, Layout layout) {
  std::vector<Value> values;
  values.reserve(ids.size());
  for (const NodeId id : ids) values.push_back(get(id, layout));
  return values;
}

Layout Values::common_layout(NodeId a, NodeId b) const {
  const auto has_tokens = [&](NodeId id) { return graph_[id].op == Op::Weight || !held_[id].tokens.empty(); };
  return layout_of(a) == Layout::Tokens && has_tokens(b) ? Layout::Tokens : Layout::Image;
}

int64_t Values::channel_axis(Layout layout) const {
  if (layout == Layout::Tokens) return 2;
  return dialect_.has_channels_last() ? 3 : 1;
}

Value Values::image_extents(const Value& batch, const Shape& shape) {
  ensure(knows_size(shape), "no image tells the size of {}", to_string(shape));
  Size& size = sizes_.at({shape.height, shape.width});
  const bool is_last = dialect_.has_channels_last();
  if (size.extents.empty()) size.extents = builder_.extents(size.first_image, is_last ? 1 : 2, 2);
  const Value channels = builder_.integers({shape.channels});
  return is_last ? builder_.concat({batch, size.extents, channels}) : builder_.concat({batch, channels, size.extents});
}

Value Values::as_tokens(NodeId id) {
  const int64_t channels = graph_[id].shape.channels;
  const Value& image = held_[id].image;
  if (dialect_.has_channels_last()) return builder_.reshape(image, {0, -1, channels});
  return builder_.transpose(builder_.reshape(image, {0, channels, -1}), {0, 2, 1});
}

Value Values::as_image(NodeId id) {
  const Shape& shape = graph_[id].shape;
  const bool is_last = dialect_.has_channels_last();
  Value x = held_[id].tokens;
  if (is_one_pixel(shape)) {
    return builder_.reshape(x, is_last ? Dims{0, 1, 1, shape.channels} : Dims{0, shape.channels, 1, 1});
  }
  if (!is_last) x = builder_.transpose(x, {0, 2, 1});
  return builder_.op("Reshape", {x, image_extents(builder_.integers({0}), shape)});
}

Value Values::broadcast_weight(NodeId id, Layout layout) {
  if (is_one_pixel(graph_[id].shape)) {
    return channel_axis(layout) == 1 ? planar_vector(id, dialect_.dtype) : vector(id, dialect_.dtype);
  }
  ensure(layout == Layout::Tokens, "the table '{}' is added to an image", graph_[id].name);
  return token_count_ ? builder_.first(table(id), 0, *token_count_) : table(id);
}

Value Values::vector(std::span<const NodeId> ids, DType dtype) {
  return builder_.weight(stack(ids, dtype, {std::ssize(ids) * graph_[ids[0]].shape.channels}));
}

Value Values::planar_vector(NodeId id, DType dtype) {
  return builder_.weight(stack({&id, 1}, dtype, {graph_[id].shape.channels, 1, 1}));
}

Value Values::table(NodeId id) {
  Weight weight = stack({&id, 1}, dialect_.dtype, {graph_[id].shape.width, graph_[id].shape.channels});
  weight.recipe.taps = 0;
  return builder_.weight(std::move(weight));
}

Value Values::filter(NodeId id) {
  const auto [outputs, height, width, inputs] = graph_[id].shape;
  if (!dialect_.has_channels_last()) {
    return builder_.weight(stack({&id, 1}, dialect_.dtype, {outputs, inputs, height, width}));
  }
  Weight weight = stack({&id, 1}, dialect_.dtype, {outputs, height, width, inputs});
  weight.recipe.taps = height * width;
  return builder_.weight(std::move(weight));
}

Value Values::matrix(std::span<const NodeId> ids, int64_t interleaving) {
  const Shape& shape = graph_[ids[0]].shape;
  Weight weight = stack(ids, dialect_.dtype, {shape.channels, std::ssize(ids) * shape.batch});
  weight.is_transposed = true;
  weight.interleaving = interleaving;
  return builder_.weight(std::move(weight));
}

Weight Values::stack(std::span<const NodeId> ids, DType dtype, Dims dims) const {
  const WeightRecipe& first = graph_[ids[0]].recipe;
  // One tap moves nothing, but has every number checked. Only a table may have bad rows that are never read.
  WeightRecipe recipe{.rows = std::ssize(ids) * first.rows, .columns = first.columns, .dtype = dtype, .taps = 1};
  for (const NodeId id : ids) recipe.tensors.push_back(graph_[id].recipe.tensors[0]);
  return {first.tensors[0] + (ids.size() > 1 ? ".stacked" : ""), std::move(dims), std::move(recipe)};
}

}  // namespace sfumato::onnx
