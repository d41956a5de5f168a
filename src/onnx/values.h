#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "onnx/builder.h"
#include "onnx/dialect.h"

namespace sfumato::onnx {

/// A graph has one layout, but ONNX's ops want two.
enum class Layout : uint8_t {
  Image,   ///< [batch, channels, height, width], or with channels last if the dialect has them so.
  Tokens,  ///< [batch, height * width, channels]
};

/// What stands for each of a graph's nodes in an ONNX model, in whichever layout an op asks for.
///
/// The graph has concrete shapes, and the model must not. So no height or width is ever written down: they only say
/// which images are of one size, and the size itself is read from the first of those at run time.
class Values {
 public:
  Values(const graph::Graph& graph, const Dialect& dialect, Builder& builder);

  void define(graph::NodeId id, Layout layout, Value value);
  /// Adds the ops that convert it, once. A weight is shaped to be broadcast.
  Value get(graph::NodeId id, Layout layout);
  std::vector<Value> get(std::span<const graph::NodeId> ids, Layout layout);
  /// The one that it was defined in.
  Layout layout_of(graph::NodeId id) const { return held_[id].layout; }
  /// The one in which an element-wise op on both converts least.
  Layout common_layout(graph::NodeId a, graph::NodeId b) const;
  int64_t channel_axis(Layout layout) const;

  /// Whether an image of this height and width has been defined.
  bool knows_size(const Shape& shape) const { return sizes_.contains({shape.height, shape.width}); }
  /// The run-time extents of an image like that, given those of its batch.
  Value image_extents(const Value& batch, const Shape& shape);
  /// Has a table that is added to tokens give only this many of its rows.
  void set_token_count(Value count) { token_count_ = std::move(count); }

  /// The weights, end to end.
  Value vector(std::span<const graph::NodeId> ids, DType dtype);
  Value vector(graph::NodeId id, DType dtype) { return vector({&id, 1}, dtype); }
  /// [channels, 1, 1]
  Value planar_vector(graph::NodeId id, DType dtype);
  Value table(graph::NodeId id);
  Value filter(graph::NodeId id);
  /// [inputs, outputs], with `interleaving` outputs of each weight in turn.
  Value matrix(std::span<const graph::NodeId> ids, int64_t interleaving = 0);

 private:
  struct Held {
    Layout layout = Layout::Tokens;
    Value image;
    Value tokens;

    Value& in(Layout wanted) { return wanted == Layout::Image ? image : tokens; }
  };
  struct Size {
    Value first_image;
    /// Its height and width, once asked for.
    Value extents;
  };

  Value broadcast_weight(graph::NodeId id, Layout layout);
  Value as_tokens(graph::NodeId id);
  Value as_image(graph::NodeId id);
  /// The weights' rows, stacked.
  Weight stack(std::span<const graph::NodeId> ids, DType dtype, Dims dims) const;

  const graph::Graph& graph_;
  const Dialect& dialect_;
  Builder& builder_;
  std::vector<Held> held_;
  std::map<std::pair<int64_t, int64_t>, Size> sizes_;
  std::optional<Value> token_count_;
};

}  // namespace sfumato::onnx
