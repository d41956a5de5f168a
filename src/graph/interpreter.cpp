#include "graph/interpreter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/quantisation.h"

namespace sfumato::graph {
namespace {

double apply(const Node& node, double a, double b) {
  switch (node.op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Affine: return node.attributes.slope * a + node.attributes.offset;
    case Op::LeakyRelu: return a < 0 ? node.attributes.slope * a : a;
    case Op::Tanh: return std::tanh(a) + 0 * a;
    case Op::Silu: return a / (1 + std::exp(-a));
    case Op::Gelu: return a * (1 + std::erf(a / std::numbers::sqrt2)) / 2;
    case Op::QuickGelu: return a / (1 + std::exp(-1.702 * a));
    default: fail(Fault::Internal, "{} is not element-wise", name_of(node.op));
  }
}

double dot(const float* a, const float* b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

std::vector<float> copy_of(std::span<const float> values) { return {values.begin(), values.end()}; }

std::vector<float> cut_out(const std::vector<float>& whole, const WeightRecipe& recipe) {
  std::vector<float> part;
  for (int64_t row = 0; row < recipe.rows; ++row) {
    const float* first = &whole[(recipe.cut->first_row + row) * recipe.cut->all_columns + recipe.cut->first_column];
    part.insert(part.end(), first, first + recipe.columns);
  }
  return part;
}

/// The mean and biased variance of `value(0)` to `value(count - 1)`.
template <typename Result, typename Value>
Result moments_of(int64_t count, Value value) {
  double mean = 0;
  for (int64_t i = 0; i < count; ++i) mean += value(i);
  mean /= count;
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += std::pow(value(i) - mean, 2);
  return {mean, squares / count};
}

}  // namespace

void Interpreter::bind(NodeId id, std::vector<float> values) {
  ensure(std::ssize(values) == graph_[id].shape.elements(), "'{}' is {}, but was given {} values", graph_[id].name,
         to_string(graph_[id].shape), values.size());
  whole_[id] = std::move(values);
}

std::span<const float> Interpreter::pixel(NodeId id, int64_t index) {
  const Shape& shape = graph_[id].shape;
  if (is_leaf(graph_[id].op) || whole_.contains(id)) {
    return std::span(whole(id)).subspan(index * shape.channels, shape.channels);
  }
  std::vector<float>& known = pixels_.try_emplace(id, shape.pixels()).first->second[index];
  if (known.empty()) {
    known =
        compute(id, {index / (shape.height * shape.width), index / shape.width % shape.height, index % shape.width});
  }
  return known;
}

std::vector<float> Interpreter::tensor(NodeId id) {
  std::vector<float> values;
  values.reserve(graph_[id].shape.elements());
  for (int64_t index = 0; index < graph_[id].shape.pixels(); ++index) {
    const std::span<const float> channels = pixel(id, index);
    values.insert(values.end(), channels.begin(), channels.end());
  }
  return values;
}

std::span<const float> Interpreter::operand_at(const Node& node, int operand, Position at) {
  const NodeId id = node.operands[operand];
  const Shape& shape = graph_[id].shape;
  const auto within = [](int64_t index, int64_t extent) { return extent == 1 ? 0 : index; };
  return pixel(id, (within(at.image, shape.batch) * shape.height + within(at.y, shape.height)) * shape.width +
                       within(at.x, shape.width));
}

const std::vector<float>& Interpreter::whole(NodeId id) {
  if (const auto found = whole_.find(id); found != whole_.end()) return found->second;
  const Node& node = graph_[id];
  ensure(node.op == Op::Weight, "input '{}' has no value", node.name);
  std::vector<float> values;
  for (const std::string& name : node.recipe.tensors) {
    if (node.recipe.factor != Factor::None && weights_.find(name) == nullptr) {
      return whole_[id] = std::vector<float>(node.shape.elements());
    }
    std::vector<float> part = weights_.read_floats(name);
    if (is_quantised(node.dtype) && stored_type(weights_.info(name)) != node.dtype) round_to_blocks(node.dtype, part);
    values.insert(values.end(), part.begin(), part.end());
  }
  if (node.recipe.cut) values = cut_out(values, node.recipe);
  if (node.dtype == DType::F16 || node.dtype == DType::BF16) {
    std::vector<std::byte> held(values.size() * size_of(node.dtype));
    encode_floats(node.dtype, values, held);
    decode_floats(node.dtype, held, values);
  }
  bind(id, std::move(values));
  return whole_[id];
}

std::vector<float> Interpreter::compute(NodeId id, Position at) {
  const Node& node = graph_[id];
  const Shape& first = graph_.operand(id, 0).shape;
  switch (node.op) {
    case Op::Slice: return copy_of(operand_at(node, 0, at).subspan(node.attributes.begin, node.shape.channels));
    case Op::Concat: {
      std::vector<float> both = copy_of(operand_at(node, 0, at));
      const std::span<const float> second = operand_at(node, 1, at);
      both.insert(both.end(), second.begin(), second.end());
      return both;
    }
    case Op::SliceBatch: return copy_of(operand_at(node, 0, {at.image + node.attributes.begin, at.y, at.x}));
    case Op::Repeat: return copy_of(operand_at(node, 0, {at.image % first.batch, at.y, at.x}));
    case Op::Upsample: return copy_of(operand_at(node, 0, {at.image, at.y / 2, at.x / 2}));
    case Op::Gather: {
      const auto row = static_cast<int64_t>(operand_at(node, 1, at)[0]);
      return copy_of(operand_at(node, 0, {at.image, 0, std::clamp<int64_t>(row, 0, first.width - 1)}));
    }
    case Op::Linear:
    case Op::Conv: return convolve(node, at);
    case Op::Attention: return attend(node, at);
    case Op::LayerNorm:
    case Op::GroupNorm: return normalize(id, at);
    case Op::RowMoments: return row_moments(node, at);
    case Op::GroupAffine: return group_affine(node, at);
    default: return elementwise(node, at);
  }
}

std::vector<float> Interpreter::elementwise(const Node& node, Position at) {
  const std::span<const float> a = operand_at(node, 0, at);
  const std::span<const float> b = node.operands.size() > 1 ? operand_at(node, 1, at) : a;
  std::vector<float> out(node.shape.channels);
  for (size_t c = 0; c < out.size(); ++c) {
    out[c] = static_cast<float>(apply(node, a[a.size() == 1 ? 0 : c], b[b.size() == 1 ? 0 : c]));
  }
  return out;
}

std::vector<float> Interpreter::convolve(const Node& node, Position at) {
  const Shape& in = graph_[node.operands[0]].shape;
  const int64_t size = graph_[node.operands[1]].shape.height;
  const int64_t taps = size * size;
  std::vector<float> patch(in.channels * taps);  // In the filter's order.
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t y = at.y * node.attributes.stride + tap / size - node.attributes.padding;
    const int64_t x = at.x * node.attributes.stride + tap % size - node.attributes.padding;
    if (y < 0 || y >= in.height || x < 0 || x >= in.width) continue;
    const std::span<const float> source = operand_at(node, 0, {at.image, y, x});
    for (int64_t c = 0; c < in.channels; ++c) patch[c * taps + tap] = source[c];
  }
  const std::vector<float>& filter = whole(node.operands[1]);
  std::vector<float> out(node.shape.channels);
  for (size_t c = 0; c < out.size(); ++c) {
    out[c] = static_cast<float>(dot(patch.data(), &filter[c * patch.size()], std::ssize(patch)));
  }
  return out;
}

std::vector<float> Interpreter::attend(const Node& node, Position at) {
  const Shape& keys = graph_[node.operands[1]].shape;
  const int64_t tokens = keys.height * keys.width;
  const int64_t seen = node.attributes.causal ? std::min(tokens, at.y * node.shape.width + at.x + 1) : tokens;
  const int64_t depth = node.shape.channels / node.attributes.groups;
  const std::span<const float> query = operand_at(node, 0, at);
  std::vector<const float*> key(seen);
  std::vector<const float*> value(seen);
  for (int64_t t = 0; t < seen; ++t) {
    key[t] = pixel(node.operands[1], at.image * tokens + t).data();
    value[t] = pixel(node.operands[2], at.image * tokens + t).data();
  }
  std::vector<float> out(node.shape.channels);
  std::vector<double> scores(seen);
  for (int64_t head = 0; head < node.shape.channels; head += depth) {
    for (int64_t t = 0; t < seen; ++t) scores[t] = dot(&query[head], key[t] + head, depth) / std::sqrt(depth);
    const double highest = *std::ranges::max_element(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - highest);
    for (int64_t c = head; c < head + depth; ++c) {
      double sum = 0;
      for (int64_t t = 0; t < seen; ++t) sum += scores[t] * value[t][c];
      out[c] = static_cast<float>(sum / total);
    }
  }
  return out;
}

const std::vector<Interpreter::Moments>& Interpreter::group_moments(NodeId id, int64_t image) {
  std::vector<Moments>& groups = group_moments_[{id, image}];
  if (!groups.empty()) return groups;
  const Node& node = graph_[id];
  const int64_t area = node.shape.height * node.shape.width;
  const int64_t run = node.shape.channels / node.attributes.groups;
  std::vector<const float*> pixels(area);
  for (int64_t i = 0; i < area; ++i) pixels[i] = pixel(node.operands[0], image * area + i).data();
  for (int64_t first = 0; first < node.shape.channels; first += run) {
    groups.push_back(moments_of<Moments>(area * run, [&](int64_t i) { return pixels[i / run][first + i % run]; }));
  }
  return groups;
}

std::vector<float> Interpreter::normalize(NodeId id, Position at) {
  const Node& node = graph_[id];
  const std::span<const float> in = operand_at(node, 0, at);
  const std::span<const float> scale = operand_at(node, 1, at);
  const std::span<const float> shift = operand_at(node, 2, at);
  const std::vector<Moments> groups =
      node.op == Op::GroupNorm ? group_moments(id, at.image)
                               : std::vector{moments_of<Moments>(std::ssize(in), [&](int64_t c) { return in[c]; })};
  std::vector<float> out(in.size());
  for (size_t c = 0; c < out.size(); ++c) {
    const auto [mean, variance] = groups[c / (in.size() / groups.size())];
    out[c] = static_cast<float>((in[c] - mean) / std::sqrt(variance + node.attributes.epsilon) * scale[c] + shift[c]);
  }
  return out;
}

std::vector<float> Interpreter::row_moments(const Node& node, Position at) {
  const Shape& in = graph_[node.operands[0]].shape;
  std::vector<const float*> row(in.width);
  for (int64_t x = 0; x < in.width; ++x) row[x] = operand_at(node, 0, {at.image, at.y, x}).data();
  std::vector<float> out(2 * in.channels);
  for (int64_t c = 0; c < in.channels; ++c) {
    const auto [mean, variance] = moments_of<Moments>(in.width, [&](int64_t x) { return row[x][c]; });
    out[c] = static_cast<float>(mean);
    out[in.channels + c] = static_cast<float>(variance);
  }
  return out;
}

std::vector<float> Interpreter::group_affine(const Node& node, Position at) {
  const int64_t rows = graph_[node.operands[0]].shape.height;
  const int64_t channels = node.shape.channels / 2;
  const int64_t run = channels / node.attributes.groups;
  const std::span<const float> scale = operand_at(node, 1, at);
  const std::span<const float> shift = operand_at(node, 2, at);
  std::vector<float> out(2 * channels);
  for (int64_t first = 0; first < channels; first += run) {
    const auto over_group = [&](int64_t offset) {
      return moments_of<Moments>(
          rows * run, [&](int64_t i) { return operand_at(node, 0, {at.image, i / run, 0})[offset + first + i % run]; });
    };
    // The variance of equal parts is the variance of their means plus the mean of their variances.
    const Moments means = over_group(0);
    const double variance = means.variance + over_group(channels).mean;
    for (int64_t c = first; c < first + run; ++c) {
      const double factor = scale[c] / std::sqrt(variance + node.attributes.epsilon);
      out[c] = static_cast<float>(factor);
      out[channels + c] = static_cast<float>(shift[c] - means.mean * factor);
    }
  }
  return out;
}

Tensors interpret(const Graph& graph, const TensorSource& weights, const Tensors& inputs) {
  Interpreter interpreter(graph, weights);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Input) {
      const auto given = inputs.find(graph[id].name);
      ensure(given != inputs.end(), "input '{}' has no value", graph[id].name);
      interpreter.bind(id, given->second);
    } else if (!is_leaf(graph[id].op)) {
      interpreter.tensor(id);  // In order, so that demand never recurses through the whole model.
    }
  }
  Tensors outputs;
  for (const Output& output : graph.outputs) outputs[output.name] = interpreter.tensor(output.node);
  return outputs;
}

}  // namespace sfumato::graph
