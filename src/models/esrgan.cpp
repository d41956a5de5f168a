#include "models/esrgan.h"

#include <string>

#include "models/module.h"

namespace sfumato::models {
namespace {

constexpr float kLeak = 0.2F;
constexpr float kResidualScale = 0.2F;

NodeId activated(const Module& conv, NodeId x) { return conv.builder().leaky_relu(conv.conv(x), kLeak); }

/// Each layer sees the block's input and what every earlier layer made of it.
NodeId dense_block(const Module& block, NodeId x) {
  graph::Builder& b = block.builder();
  NodeId all = x;
  for (const char* layer : {"conv1", "conv2", "conv3", "conv4"}) all = b.concat(all, activated(block / layer, all));
  return b.add(b.affine((block / "conv5").conv(all), kResidualScale), x);
}

NodeId residual_in_residual(const Module& block, NodeId x) {
  graph::Builder& b = block.builder();
  NodeId h = x;
  for (const char* dense : {"rdb1", "rdb2", "rdb3"}) h = dense_block(block / dense, h);
  return b.add(b.affine(h, kResidualScale), x);
}

}  // namespace

NodeId esrgan(graph::Builder& builder, const checkpoint::UpscalerSpec& spec, const TensorSource& tensors,
              NodeId cells) {
  const Module root(builder, tensors, "upscaler");
  const NodeId features = (root / "conv_first").conv(cells);
  NodeId x = features;
  for (int64_t index = 0; index < spec.blocks; ++index) x = residual_in_residual(root / "body" / index, x);
  x = builder.add((root / "conv_body").conv(x), features);
  for (int64_t doubling = 1; doubling <= spec.doublings; ++doubling) {
    const Shape shape = builder.shape(x);
    x = activated(root / ("conv_up" + std::to_string(doubling)),
                  builder.upsample(x, 2 * shape.height, 2 * shape.width));
  }
  return (root / "conv_last").conv(activated(root / "conv_hr", x));
}

}  // namespace sfumato::models
