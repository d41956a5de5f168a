#include "support/random_graph.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace sfumato::test {

using graph::NodeId;

void MemoryTensors::add(const std::string& name, Dims dims, DType dtype, const std::vector<float>& values) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  encode_floats(dtype, values, bytes);
  tensors_[name] = {TensorInfo{dtype, std::move(dims)}, std::move(bytes)};
}

const TensorInfo* MemoryTensors::find(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second.first;
}

void MemoryTensors::read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const {
  const std::vector<std::byte>& bytes = tensors_.find(name)->second.second;
  ensure(byte_offset + out.size() <= bytes.size(), "read past the end of '{}'", name);
  std::copy_n(bytes.begin() + byte_offset, out.size(), out.begin());
}

std::vector<float> RandomGraph::draw(int64_t count, float mean, float deviation) {
  std::normal_distribution<float> distribution(mean, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(random_);
  return values;
}

NodeId RandomGraph::given(const std::string& name, Shape shape, std::vector<float> values, DType dtype) {
  example_.inputs[name] = std::move(values);
  return input(name, shape, Rate::Step, dtype);
}

NodeId RandomGraph::normal(const std::string& name, Shape shape, Rate rate, float mean, float deviation) {
  example_.inputs[name] = draw(shape.elements(), mean, deviation);
  return input(name, shape, rate);
}

NodeId RandomGraph::random_weight(Shape shape, float deviation) {
  const std::string name = fmt::format("layer{}.weight", weight_count_++);
  example_.weights.add(name, {shape.elements()}, stored_, draw(shape.elements(), 0, deviation));
  return weight(name, shape, stored_);
}

NodeId RandomGraph::quantised(DType type, Shape shape, float deviation) {
  const std::string name = fmt::format("layer{}.weight", weight_count_++);
  example_.weights.add(name, {shape.elements()}, DType::F32, draw(shape.elements(), 0, deviation));
  return weight(name, shape, type);
}

NodeId RandomGraph::filter(int64_t outputs, int64_t size, int64_t inputs) {
  return random_weight({outputs, size, size, inputs}, 1 / std::sqrt(static_cast<float>(size * size * inputs)));
}

NodeId RandomGraph::project(NodeId x, int64_t outputs, int64_t size, int64_t stride) {
  return conv(x, filter(outputs, size, shape(x).channels), stride);
}

NodeId RandomGraph::normed(NodeId x) {
  const NodeId scale = vector(shape(x).channels);
  return layer_norm(x, scale, vector(shape(x).channels), 1e-5F);
}

NodeId RandomGraph::group_normed(NodeId x, int64_t groups) {
  const NodeId scale = vector(shape(x).channels);
  return group_norm(x, scale, vector(shape(x).channels), groups, 1e-5F);
}

Example RandomGraph::example(NodeId result) && {
  output("out", result);
  Example done = std::move(example_);
  done.graph = std::move(*this).finish();
  return done;
}

double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  ensure(actual.size() == expected.size(), "{} values were expected, not {}", expected.size(), actual.size());
  double worst = 0;
  double largest = 1e-30;
  for (size_t index = 0; index < actual.size(); ++index) {
    if (!std::isfinite(actual[index] - expected[index])) return std::numeric_limits<double>::infinity();
    worst = std::max<double>(worst, std::abs(actual[index] - expected[index]));
    largest = std::max<double>(largest, std::abs(expected[index]));
  }
  return worst / largest;
}

}  // namespace sfumato::test
