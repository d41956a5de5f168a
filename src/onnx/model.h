#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"
#include "base/weight_recipe.h"

// An ONNX model as plain data, so that only `serialize` needs protobuf.
namespace sfumato::onnx {

/// The first with LayerNormalization, and so the one that the most runtimes take.
inline constexpr int64_t kOpset = 17;
/// Beside the model, under the name that optimum gives it.
inline constexpr std::string_view kWeightsFile = "model.onnx_data";

/// ONNX knows a tensor by its name.
using Value = std::string;

/// A fixed extent, or the name of one that is chosen at run time. It may be nameless.
using Axis = std::variant<int64_t, std::string>;

struct Port {
  std::string name;
  DType dtype = DType::F32;
  std::vector<Axis> axes;
};

struct Graph;

struct Attribute {
  std::string name;
  std::variant<int64_t, float, std::string, Dims, DType, std::shared_ptr<const Graph>> value;
};

struct Node {
  std::string op;
  /// Whether the op is one of ONNX Runtime's own, and not the standard's.
  bool is_fused = false;
  /// An optional one that is left out has an empty name.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<Attribute> attributes;
};

struct Graph {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;
};

/// A few numbers, kept inside the model where shape inference can read them.
struct Constant {
  Value name;
  DType dtype = DType::F32;
  Dims dims;
  std::vector<std::byte> bytes;
};

/// Kept in the weights file.
struct Weight {
  Value name;
  Dims dims;
  WeightRecipe recipe;
  /// Whether the recipe's matrix is stored by columns, as MatMul takes it.
  bool is_transposed = false;
  /// If not zero, a transposed matrix takes this many rows from each of the recipe's tensors in turn.
  int64_t interleaving = 0;
  uint64_t offset = 0;
};

struct Model {
  Graph graph;
  std::vector<Constant> constants;
  /// By offset.
  std::vector<Weight> weights;

  uint64_t weight_bytes() const { return weights.empty() ? 0 : weights.back().offset + weights.back().recipe.bytes(); }
};

}  // namespace sfumato::onnx
