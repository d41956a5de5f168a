#pragma once

#include <optional>

#include "graph/graph.h"
#include "onnx/builder.h"
#include "onnx/dialect.h"
#include "onnx/selection.h"
#include "onnx/values.h"

namespace sfumato::onnx {

/// A batch for the graph to be translated, in which what is broadcast over the batch can be told from what is not.
inline constexpr int64_t kExampleBatch = 2;

/// Writes a graph into an ONNX model that takes any batch, size and number of tokens. The caller gives the graph's
/// inputs, translates, and then takes its outputs. All of those are f32, with an image's channels first.
///
/// The graph must be built at a size that tells its extents apart: `kExampleBatch`, and images that are the
/// same size, or double another, only if they would be at every size.
class Translator {
 public:
  Translator(graph::Graph graph, const Dialect& dialect, Builder& builder);

  void give_image(graph::NodeId input, const Value& image);
  void give_tokens(graph::NodeId input, const Value& tokens);
  /// [batch, channels]
  void give_vectors(graph::NodeId input, const Value& vectors);
  /// [batch, count]. They are I64 if they choose among computed tokens.
  void give_ids(graph::NodeId input, const Value& ids) { values_.define(input, Layout::Tokens, ids); }
  /// If there may be fewer tokens than the table of positions has rows.
  void give_token_count(const Value& count) { values_.set_token_count(count); }

  void translate();

  Value image(graph::NodeId output);
  Value tokens(graph::NodeId output);
  Value vectors(graph::NodeId output);

 private:
  Value take(const Step& step, Layout layout);
  Layout layout_for(const Step& step) const;

  Value single(const graph::Node& node, Layout layout);
  Value activation(const graph::Node& node, const Value& x);
  Value upsample(const graph::Node& node, const Value& x);
  Value gather(const graph::Node& node);
  Value product(const Step& step, Layout layout);
  Value layer_norm(const Step& step);
  Value group_norm(const Step& step);
  Value attention(const Step& step);
  Value packed_attention(const Step& step);
  /// A fused op on the step's tokens, with its bias as the second input.
  Value with_bias(const char* op, const Step& step);
  const Value& causal_mask_for(const Value& queries, int64_t heads);

  graph::Graph graph_;
  Dialect dialect_;
  Builder& builder_;
  Values values_;
  /// Every layer of a text encoder has the same.
  std::optional<Value> causal_mask_;
};

}  // namespace sfumato::onnx
