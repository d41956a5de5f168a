#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/tensor_source.h"
#include "graph/graph.h"

namespace sfumato::graph {

/// The ops' definitions, made executable: plain loops with sums in double precision. Everything else is tested
/// against it.
///
/// It works a pixel at a time and on demand, so a few results of a full-size layer can be checked cheaply.
class Interpreter {
 public:
  Interpreter(const Graph& graph, const TensorSource& weights) : graph_(graph), weights_(weights) {}

  /// Gives a node's value, channels last. Inputs need one; any other node may have one, and is then not computed.
  void bind(NodeId id, std::vector<float> values);
  /// The channels of one pixel, counted through batch, height and width. Valid as long as the interpreter is.
  std::span<const float> pixel(NodeId id, int64_t index);
  std::vector<float> tensor(NodeId id);

 private:
  struct Position {
    int64_t image, y, x;
  };
  struct Moments {
    double mean, variance;
  };

  /// An operand's pixel, with broadcasting.
  std::span<const float> operand_at(const Node& node, int operand, Position at);
  const std::vector<float>& whole(NodeId id);
  std::vector<float> compute(NodeId id, Position at);
  std::vector<float> elementwise(const Node& node, Position at);
  std::vector<float> convolve(const Node& node, Position at);
  std::vector<float> attend(const Node& node, Position at);
  std::vector<float> normalize(NodeId id, Position at);
  std::vector<float> row_moments(const Node& node, Position at);
  std::vector<float> group_affine(const Node& node, Position at);
  const std::vector<Moments>& group_moments(NodeId id, int64_t image);

  const Graph& graph_;
  const TensorSource& weights_;
  std::map<NodeId, std::vector<float>> whole_;
  std::map<NodeId, std::vector<std::vector<float>>> pixels_;
  std::map<std::pair<NodeId, int64_t>, std::vector<Moments>> group_moments_;
};

/// Tensors by name, channels last. Token ids are given as floats.
using Tensors = std::map<std::string, std::vector<float>, std::less<>>;

Tensors interpret(const Graph& graph, const TensorSource& weights, const Tensors& inputs);

}  // namespace sfumato::graph
