#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/tensor_source.h"
#include "graph/builder.h"
#include "graph/interpreter.h"

namespace sfumato::test {

class MemoryTensors final : public TensorSource {
 public:
  void add(const std::string& name, Dims dims, DType dtype, const std::vector<float>& values);

  const TensorInfo* find(std::string_view name) const override;
  void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override;

 private:
  std::map<std::string, std::pair<TensorInfo, std::vector<std::byte>>, std::less<>> tensors_;
};

/// A graph with values for its weights and inputs.
struct Example {
  graph::Graph graph;
  MemoryTensors weights;
  graph::Tensors inputs;

  graph::Tensors expected() const { return graph::interpret(graph, weights, inputs); }
};

/// Builds an example whose weights and inputs are drawn from a seed.
class RandomGraph : public graph::Builder {
 public:
  explicit RandomGraph(unsigned seed = 1, DType stored = DType::F16)
      : Builder("test"), random_(seed), stored_(stored) {}

  graph::NodeId given(const std::string& name, Shape shape, std::vector<float> values, DType dtype = DType::F32);
  graph::NodeId normal(const std::string& name, Shape shape, Rate rate = Rate::Step, float mean = 0,
                       float deviation = 1);
  graph::NodeId table(int64_t rows, int64_t channels) { return random_weight({1, 1, rows, channels}, 1); }
  graph::NodeId filter(int64_t outputs, int64_t size, int64_t inputs);
  /// One that is to be held as Q8 or Q4. Its tensor is F32.
  graph::NodeId quantised(DType type, Shape shape, float deviation);
  graph::NodeId vector(int64_t channels) { return table(1, channels); }

  /// A Linear or Conv that keeps the size of values, with no bias.
  graph::NodeId project(graph::NodeId x, int64_t outputs, int64_t size = 1, int64_t stride = 1);
  graph::NodeId biased(graph::NodeId x) { return add(x, vector(shape(x).channels)); }
  graph::NodeId normed(graph::NodeId x);
  graph::NodeId group_normed(graph::NodeId x, int64_t groups);

  /// With `result` as the output "out".
  Example example(graph::NodeId result) &&;

 private:
  std::vector<float> draw(int64_t count, float mean, float deviation);
  graph::NodeId random_weight(Shape shape, float deviation);

  std::mt19937 random_;
  DType stored_;
  int weight_count_ = 0;
  Example example_;
};

/// The largest difference, as a share of the largest expected magnitude. Infinite if either side is not finite.
double relative_error(const std::vector<float>& actual, const std::vector<float>& expected);

}  // namespace sfumato::test
