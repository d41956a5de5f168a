#include "models/attention.h"

namespace sfumato::models {
namespace {

// No config sets these.
constexpr float kGroupNormEpsilon = 1e-6F;
constexpr float kLayerNormEpsilon = 1e-5F;

/// GEGLU, from Shazeer, "GLU Variants Improve Transformer".
NodeId feed_forward(const Module& net, NodeId x) {
  graph::Builder& b = net.builder();
  const NodeId both = (net / "0.proj").linear(x);
  const int64_t half = b.shape(both).channels / 2;
  const NodeId value = b.slice(both, 0, half);
  const NodeId gate = b.gelu(b.slice(both, half, half));
  return (net / "2").linear(b.multiply(value, gate));
}

NodeId transformer_block(const Module& block, NodeId x, NodeId context, int64_t heads) {
  graph::Builder& b = block.builder();
  const auto normed = [&](const char* norm) { return (block / norm).layer_norm(x, kLayerNormEpsilon); };
  const NodeId pixels = normed("norm1");
  x = b.add(attention(block / "attn1", pixels, pixels, heads), x);
  x = b.add(attention(block / "attn2", normed("norm2"), context, heads), x);
  return b.add(feed_forward(block / "ff.net", normed("norm3")), x);
}

}  // namespace

NodeId attention(const Module& module, NodeId x, NodeId source, int64_t heads) {
  const NodeId q = (module / "to_q").linear(x);
  const NodeId k = (module / "to_k").linear(source);
  const NodeId v = (module / "to_v").linear(source);
  return (module / "to_out.0").linear(module.builder().attention(q, k, v, heads));
}

NodeId spatial_transformer(const Module& module, NodeId x, NodeId context, int64_t depth, int64_t heads,
                           int64_t norm_groups) {
  NodeId h = (module / "proj_in").linear((module / "norm").group_norm(x, norm_groups, kGroupNormEpsilon));
  for (int64_t index = 0; index < depth; ++index) {
    h = transformer_block(module / "transformer_blocks" / index, h, context, heads);
  }
  return module.builder().add((module / "proj_out").linear(h), x);
}

}  // namespace sfumato::models
