#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/tensor_source.h"
#include "graph/builder.h"

namespace sfumato::models {

using graph::NodeId;

/// A place in the tree of a model's weights, and the layers that can be made of the weights there.
class Module {
 public:
  Module(graph::Builder& builder, const TensorSource& tensors, std::string name)
      : builder_(builder), tensors_(tensors), name_(std::move(name)) {}

  graph::Builder& builder() const { return builder_; }
  Module operator/(std::string_view child) const;
  Module operator/(int64_t index) const { return *this / std::to_string(index); }

  /// Its weight, with a row for each id or position.
  NodeId table() const;
  NodeId vector(std::string_view leaf) const;
  /// These three add a bias if there is one. The first takes a filter as a matrix, over a patch's colours and pixels.
  NodeId linear(NodeId x) const;
  NodeId conv(NodeId x, int64_t stride = 1) const;
  NodeId halving_conv(NodeId x) const;
  NodeId layer_norm(NodeId x, float epsilon) const;
  NodeId group_norm(NodeId x, int64_t groups, float epsilon) const;

 private:
  NodeId filter() const;
  NodeId biased(NodeId x) const;

  graph::Builder& builder_;
  const TensorSource& tensors_;
  std::string name_;
};

}  // namespace sfumato::models
