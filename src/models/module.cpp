#include "models/module.h"

#include "base/quantisation.h"

#include <fmt/core.h>

namespace sfumato::models {

// Weights are made in statements of their own: C++ leaves the order of arguments open, and nodes must be numbered alike
// by every compiler.

Module Module::operator/(std::string_view child) const {
  return {builder_, tensors_, fmt::format("{}.{}", name_, child)};
}

NodeId Module::table() const {
  const TensorInfo& info = tensors_.info(name_ + ".weight");
  return builder_.weight(name_ + ".weight", {1, 1, info.dims[0], info.dims[1]}, stored_type(info));
}

NodeId Module::linear(NodeId x) const {
  const TensorInfo& info = tensors_.info(name_ + ".weight");
  const Shape matrix{info.dims[0], 1, 1, element_count(info.dims) / info.dims[0]};
  return biased(builder_.linear(x, builder_.weight(name_ + ".weight", matrix, stored_type(info))));
}

NodeId Module::conv(NodeId x, int64_t stride) const { return biased(builder_.conv(x, filter(), stride)); }

NodeId Module::halving_conv(NodeId x) const { return biased(builder_.halving_conv(x, filter())); }

NodeId Module::layer_norm(NodeId x, float epsilon) const {
  const NodeId scale = vector("weight");
  return builder_.layer_norm(x, scale, vector("bias"), epsilon);
}

NodeId Module::group_norm(NodeId x, int64_t groups, float epsilon) const {
  const NodeId scale = vector("weight");
  return builder_.group_norm(x, scale, vector("bias"), groups, epsilon);
}

NodeId Module::filter() const {
  const TensorInfo& info = tensors_.info(name_ + ".weight");
  const int64_t size = info.dims.size() == 4 ? info.dims[2] : 1;
  return builder_.weight(name_ + ".weight", {info.dims[0], size, size, info.dims[1]}, stored_type(info));
}

NodeId Module::biased(NodeId x) const { return tensors_.find(name_ + ".bias") ? builder_.add(x, vector("bias")) : x; }

NodeId Module::vector(std::string_view leaf) const {
  std::string name = (*this / leaf).name_;
  const TensorInfo& info = tensors_.info(name);
  return builder_.weight(std::move(name), {1, 1, 1, info.dims[0]}, info.dtype);
}

}  // namespace sfumato::models
