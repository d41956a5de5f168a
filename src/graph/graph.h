#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/rate.h"
#include "base/shape.h"
#include "base/weight_recipe.h"

namespace sfumato::graph {

/// What each op means. `x[n, y, x, c]` indexes batch, height, width and channel.
///
/// Values are real numbers held as f32. A back end may reorder sums, fuse multiplies with adds, flush subnormals and
/// approximate functions to within a few units in the last place, but does so in the same way on every run. An
/// infinity or NaN may spread further than the formula says, and is never turned back into a number.
enum class Op : uint8_t {
  /// Given by the host under `name`; changes at `rate`.
  Input,
  /// Made by `recipe`. A filter has the shape {outputs, size, size, inputs} and is stored as PyTorch stores it:
  /// outputs, inputs, y, x.
  Weight,

  // Element-wise. An extent of 1 is broadcast against the other operand's.
  Add,
  Subtract,
  Multiply,
  Divide,
  Affine,     ///< `slope` * x + `offset`
  LeakyRelu,  ///< x < 0 ? `slope` * x : x, with a slope from 0 to 1.
  Tanh,       ///< tanh x, or NaN if x is infinite.
  Silu,       ///< x / (1 + e^-x)
  Gelu,       ///< x * (1 + erf(x / sqrt 2)) / 2
  QuickGelu,  ///< x / (1 + e^(-1.702 x))

  // Views: they choose elements and compute nothing.
  Slice,       ///< (x): channels from `begin` on.
  Concat,      ///< (a, b): a's channels, then b's.
  SliceBatch,  ///< (x): images from `begin` on.
  Repeat,      ///< (x): x[n mod x.batch, y, x, c].
  Upsample,    ///< (x): x[n, y / 2, x / 2, c]. Each extent is twice the operand's, or one less.

  // Anchors: each is the heart of a kernel.
  /// (table, ids): table[n, 0, ids[n, y, x, 0], c], with the table's batch broadcast. Ids are I32, and are clamped.
  Gather,
  /// (x, filter): each pixel times a matrix.
  Linear,
  /// (x, filter): cross-correlation with `stride`, over x with `padding` zeros above and to the left and as many as
  /// the result's size needs below and to the right.
  Conv,
  /// (q, k, v): softmax(q k^T / sqrt d) v for each image and each of `groups` heads of d adjacent channels. Every
  /// pixel is a token. If `causal`, a query sees no key after its own position.
  Attention,
  /// (x, scale, shift): (x - mean) / sqrt(variance + `epsilon`) * scale + shift, over each pixel's channels.
  LayerNorm,
  /// (x, scale, shift): the same over each image's `groups` runs of channels. Passes split it into the next two.
  GroupNorm,
  /// (x) -> {n, height, 1, 2c}: the mean of each channel along each row of pixels, then its biased variance.
  RowMoments,
  /// (moments, scale, shift) -> {n, 1, 1, 2c}: a, then b, such that x * a + b is GroupNorm of the x measured.
  GroupAffine,
};

std::string_view name_of(Op op);
constexpr bool is_leaf(Op op) { return op <= Op::Weight; }
constexpr bool is_elementwise(Op op) { return op >= Op::Add && op <= Op::QuickGelu; }
constexpr bool is_view(Op op) { return op >= Op::Slice && op <= Op::Upsample; }
constexpr bool is_anchor(Op op) { return op >= Op::Gather; }

using NodeId = int32_t;

/// Each op reads only the fields that its description names.
struct Attributes {
  int64_t begin = 0;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;
  float epsilon = 0;
  float slope = 0;
  float offset = 0;
  bool causal = false;
  /// What a Linear, Conv or Attention may round its factors to. Its sums are f32.
  DType factors = DType::F32;

  bool operator==(const Attributes&) const = default;
};

struct Node {
  Op op = Op::Input;
  std::vector<NodeId> operands;
  Shape shape;
  Attributes attributes;
  /// How it is held in memory. A computed value is rounded to this only if it is stored.
  DType dtype = DType::F32;
  /// How often it is computed. Inputs state theirs; other nodes run at every step until hoisted.
  Rate rate = Rate::Step;
  /// An input's name; for other nodes, where in the model they are.
  std::string name;
  WeightRecipe recipe;
};

struct Output {
  std::string name;
  NodeId node = 0;
};

/// A function from named inputs to named outputs, with concrete shapes. Nodes come after their operands.
struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<Output> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  const Node& operand(NodeId id, int index) const { return nodes[nodes[id].operands[index]]; }
  NodeId add(Node node);
  bool is_output(NodeId id) const;
  /// For each node, the nodes that read it, in order and once for each read.
  std::vector<std::vector<NodeId>> users() const;
};

/// The multiply-adds of a Linear, Conv or Attention as defined above, and zero for other ops.
int64_t multiply_adds(const Graph& graph, NodeId id);

}  // namespace sfumato::graph
