#include "onnx/translator.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "onnx/expansions.h"

namespace sfumato::onnx {

using graph::NodeId;
using graph::Op;
using Pattern = Step::Pattern;

Translator::Translator(graph::Graph graph, const Dialect& dialect, Builder& builder)
    : graph_(std::move(graph)), dialect_(dialect), builder_(builder), values_(graph_, dialect_, builder) {}

void Translator::give_image(NodeId input, const Value& image) {
  const Value x = builder_.cast(image, DType::F32, dialect_.dtype);
  values_.define(input, Layout::Image, dialect_.has_channels_last() ? builder_.transpose(x, {0, 2, 3, 1}) : x);
}

void Translator::give_tokens(NodeId input, const Value& tokens) {
  values_.define(input, Layout::Tokens, builder_.cast(tokens, DType::F32, dialect_.dtype));
}

void Translator::give_vectors(NodeId input, const Value& vectors) {
  give_tokens(input, builder_.reshape(vectors, {0, 1, graph_[input].shape.channels}));
}

Value Translator::image(NodeId output) {
  const Value x = values_.get(output, Layout::Image);
  return builder_.cast(dialect_.has_channels_last() ? builder_.transpose(x, {0, 3, 1, 2}) : x, dialect_.dtype,
                       DType::F32);
}

Value Translator::tokens(NodeId output) {
  return builder_.cast(values_.get(output, Layout::Tokens), dialect_.dtype, DType::F32);
}

Value Translator::vectors(NodeId output) {
  return builder_.reshape(tokens(output), {0, graph_[output].shape.channels});
}

void Translator::translate() {
  for (const Step& step : select_steps(graph_, dialect_)) {
    builder_.enter(graph_[step.anchor].name);
    const Layout layout = layout_for(step);
    Value result = take(step, layout);
    values_.define(step.result, layout, std::move(result));
  }
  builder_.enter("outputs");
}

Layout Translator::layout_for(const Step& step) const {
  if (step.pattern > Pattern::Norm) return Layout::Tokens;
  switch (graph_[step.anchor].op) {
    case Op::Conv:
    case Op::GroupNorm:
    case Op::Upsample: return Layout::Image;
    case Op::Gather:
    case Op::LayerNorm: return Layout::Tokens;
    default:
      return step.operands.size() == 2 ? values_.common_layout(step.operands[0], step.operands[1])
                                       : values_.layout_of(step.operands[0]);
  }
}

Value Translator::take(const Step& step, Layout layout) {
  switch (step.pattern) {
    case Pattern::Single: return single(graph_[step.anchor], layout);
    case Pattern::Product: return product(step, layout);
    case Pattern::Norm: return graph_[step.anchor].op == Op::LayerNorm ? layer_norm(step) : group_norm(step);
    case Pattern::Attention: return attention(step);
    case Pattern::PackedAttention: return packed_attention(step);
    case Pattern::BiasGelu: return with_bias("BiasGelu", step);
    case Pattern::BiasSplitGelu: return with_bias("BiasSplitGelu", step);
    case Pattern::BiasAdd: return with_bias("BiasAdd", step);
  }
  fail(Fault::Internal, "a step has no pattern");
}

Value Translator::single(const graph::Node& node, Layout layout) {
  if (node.op == Op::Gather) return gather(node);
  const std::vector<Value> inputs = values_.get(node.operands, layout);
  const int64_t begin = node.attributes.begin;
  switch (node.op) {
    case Op::Add: return builder_.op("Add", inputs);
    case Op::Subtract: return builder_.op("Sub", inputs);
    case Op::Multiply: return builder_.op("Mul", inputs);
    case Op::Divide: return builder_.op("Div", inputs);
    case Op::Concat: return builder_.concat(inputs, values_.channel_axis(layout));
    case Op::Slice: return builder_.slice(inputs[0], values_.channel_axis(layout), begin, begin + node.shape.channels);
    case Op::Upsample: return upsample(node, inputs[0]);
    default: return activation(node, inputs[0]);
  }
}

Value Translator::activation(const graph::Node& node, const Value& x) {
  Builder& b = builder_;
  const DType dtype = dialect_.dtype;
  const float slope = node.attributes.slope;
  const auto swish_by = [&](float factor) {
    return dialect_.fuses() ? b.fused_op("QuickGelu", {x}, {{"alpha", factor}}) : swish(b, x, dtype, factor);
  };
  switch (node.op) {
    case Op::Affine: {
      const Value scaled = b.op("Mul", {x, b.scalar(dtype, slope)});
      return node.attributes.offset == 0 ? scaled : b.op("Add", {scaled, b.scalar(dtype, node.attributes.offset)});
    }
    case Op::LeakyRelu: return slope == 0 ? b.op("Relu", {x}) : b.op("LeakyRelu", {x}, {{"alpha", slope}});
    case Op::Tanh: return b.op("Tanh", {x});
    case Op::Silu: return swish_by(1);
    case Op::QuickGelu: return swish_by(1.702F);
    case Op::Gelu: return dialect_.fuses() ? b.fused_op("Gelu", {x}) : gelu(b, x, dtype);
    default: fail(Fault::Internal, "{} has no translation to ONNX", name_of(node.op));
  }
}

Value Translator::upsample(const graph::Node& node, const Value& x) {
  const std::vector<Attribute> nearest{{"mode", std::string("nearest")},
                                       {"coordinate_transformation_mode", std::string("asymmetric")},
                                       {"nearest_mode", std::string("floor")}};
  if (values_.knows_size(node.shape)) {
    return builder_.op("Resize", {x, "", "", values_.image_extents(builder_.extents(x, 0), node.shape)}, nearest);
  }
  std::array<float, 4> scales{1, 2, 2, 2};
  scales[values_.channel_axis(Layout::Image)] = 1;
  return builder_.op("Resize", {x, "", builder_.floats(DType::F32, {4}, scales)}, nearest);
}

Value Translator::gather(const graph::Node& node) {
  const NodeId table = node.operands[0];
  const Value ids = values_.get(node.operands[1], Layout::Tokens);
  if (graph_[table].op == Op::Weight) return builder_.op("Gather", {values_.table(table), ids});
  return builder_.op("GatherND", {values_.get(table, Layout::Tokens), builder_.reshape(ids, {0, 0, 1})},
                     {{"batch_dims", 1}});
}

Value Translator::product(const Step& step, Layout layout) {
  const graph::Node& node = graph_[step.anchor];
  const NodeId weight = node.operands[1];
  const Value x = values_.get(step.operands[0], layout);
  if (node.op == Op::Linear && values_.channel_axis(layout) != 1) {
    const Value sums = builder_.op("MatMul", {x, values_.matrix({&weight, 1})});
    return step.weights.empty() ? sums : builder_.op("Add", {sums, values_.vector(step.weights, dialect_.dtype)});
  }
  std::vector<Value> inputs{x, values_.filter(weight)};
  if (!step.weights.empty()) inputs.push_back(values_.vector(step.weights, dialect_.dtype));
  const int64_t size = graph_[weight].shape.height;
  const int64_t stride = node.attributes.stride;
  const int64_t before = node.attributes.padding;
  const int64_t after = std::max(before, size - stride - before);
  const std::vector<Attribute> attributes{{"kernel_shape", Dims{size, size}},
                                          {"strides", Dims{stride, stride}},
                                          {"pads", Dims{before, before, after, after}}};
  return dialect_.has_channels_last() ? builder_.fused_op("NhwcConv", inputs, attributes)
                                      : builder_.op("Conv", inputs, attributes);
}

Value Translator::layer_norm(const Step& step) {
  const graph::Node& node = graph_[step.anchor];
  std::vector<Value> inputs = values_.get(step.operands, Layout::Tokens);
  for (const int index : {1, 2}) inputs.push_back(values_.vector(node.operands[index], dialect_.dtype));
  const Attribute epsilon{"epsilon", node.attributes.epsilon};
  if (step.operands.size() == 1) return builder_.op("LayerNormalization", inputs, {epsilon});

  if (!step.weights.empty()) inputs.push_back(values_.vector(step.weights, dialect_.dtype));
  Value result = builder_.fused_op("SkipLayerNormalization", inputs, {epsilon});
  if (step.sum) values_.define(*step.sum, Layout::Tokens, builder_.also(3));
  return result;
}

Value Translator::group_norm(const Step& step) {
  const graph::Node& node = graph_[step.anchor];
  const Value x = values_.get(step.operands[0], Layout::Image);
  if (!dialect_.fuses()) {
    const Value scale = values_.planar_vector(node.operands[1], DType::F32);
    const Value shift = values_.planar_vector(node.operands[2], DType::F32);
    return onnx::group_norm(builder_, x, dialect_.dtype, scale, shift, node.attributes.groups, node.attributes.epsilon);
  }
  std::vector<Value> inputs{x};
  for (const int index : {1, 2}) {
    inputs.push_back(values_.vector(node.operands[index], dialect_.group_norm_weight_type()));
  }
  const bool has_skip = step.operands.size() == 2;
  if (has_skip) inputs.push_back(values_.get(step.operands[1], Layout::Image));
  if (!step.weights.empty()) inputs.push_back(values_.vector(step.weights, dialect_.dtype));
  // With each channel there twice, a group is even and has the same statistics.
  const int64_t copies = dialect_.needs_even_groups() && group_width(node) % 2 == 1 ? 2 : 1;
  for (Value& input : inputs) input = repeat_channels(builder_, input, node.shape.channels, copies);
  const auto thinned = [&](const Value& y) { return thin_channels(builder_, y, node.shape.channels, copies); };
  const Value result = builder_.fused_op(has_skip ? "SkipGroupNorm" : "GroupNorm", inputs,
                                         {{"groups", node.attributes.groups},
                                          {"epsilon", node.attributes.epsilon},
                                          {"activation", step.result == step.anchor ? 0 : 1}});
  if (step.sum) values_.define(*step.sum, Layout::Image, thinned(builder_.also(1)));
  return thinned(result);
}

Value Translator::attention(const Step& step) {
  const graph::Node& node = graph_[step.anchor];
  const int64_t heads = node.attributes.groups;
  const DType dtype = dialect_.fuses() ? dialect_.attention_type() : dialect_.dtype;
  std::vector<Value> inputs = values_.get(step.operands, Layout::Tokens);
  for (Value& input : inputs) input = builder_.cast(input, dialect_.dtype, dtype);
  std::optional<Value> mask;
  if (node.attributes.causal) mask = causal_mask_for(inputs[0], heads);

  if (!dialect_.fuses()) {
    const Attention of{inputs[0], inputs[1], inputs[2], dtype, heads, group_width(node)};
    const bool attends_to_image = graph_.operand(step.anchor, 1).shape.height > 1;
    return attends_to_image && !mask ? attention_in_pieces(builder_, of) : onnx::attention(builder_, of, mask);
  }
  if (!step.weights.empty()) inputs.push_back(values_.vector(step.weights, dtype));
  if (mask) {
    // As `attention_bias`, because DirectML takes no notice of the attribute `unidirectional`.
    inputs.resize(5);
    inputs.push_back(*mask);
  }
  return builder_.cast(builder_.fused_op("MultiHeadAttention", inputs, {{"num_heads", heads}}), dtype, dialect_.dtype);
}

Value Translator::packed_attention(const Step& step) {
  const graph::Node& node = graph_[step.anchor];
  const int64_t heads = node.attributes.groups;
  const int64_t head_width = group_width(node);
  std::vector<Value> inputs = values_.get(step.operands, Layout::Tokens);
  const Value packed = builder_.op("MatMul", {inputs.back(), values_.matrix(step.weights, head_width)});
  inputs.back() = builder_.reshape(packed, {0, 0, heads, std::ssize(step.weights), head_width});
  return builder_.fused_op("MultiHeadAttention", inputs, {{"num_heads", heads}});
}

Value Translator::with_bias(const char* op, const Step& step) {
  std::vector<Value> inputs = values_.get(step.operands, Layout::Tokens);
  inputs.insert(inputs.begin() + 1, values_.vector(step.weights, dialect_.dtype));
  return builder_.fused_op(op, inputs);
}

const Value& Translator::causal_mask_for(const Value& queries, int64_t heads) {
  if (causal_mask_) return *causal_mask_;
  Value mask = causal_mask(builder_, queries);
  if (dialect_.fuses()) {
    // DirectML does not broadcast it.
    const Value extents = builder_.concat({builder_.extents(queries, 0), builder_.integers({heads, 1, 1})});
    mask = builder_.op("Expand", {builder_.cast(mask, DType::F32, dialect_.attention_type()), extents});
  }
  return causal_mask_.emplace(std::move(mask));
}

}  // namespace sfumato::onnx
