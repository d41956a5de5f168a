#include "models/clip.h"

namespace sfumato::models {
namespace {

NodeId self_attention(const Module& module, const ClipLayer& settings, NodeId x) {
  const NodeId q = (module / "q_proj").linear(x);
  const NodeId k = (module / "k_proj").linear(x);
  const NodeId v = (module / "v_proj").linear(x);
  return (module / "out_proj").linear(module.builder().attention(q, k, v, settings.heads, settings.causal));
}

}  // namespace

NodeId clip_layer(const Module& layer, const ClipLayer& settings, NodeId x) {
  graph::Builder& b = layer.builder();
  const auto normed = [&](const char* norm) { return (layer / norm).layer_norm(x, settings.norm_epsilon); };
  x = b.add(self_attention(layer / "self_attn", settings, normed("layer_norm1")), x);
  NodeId h = (layer / "mlp.fc1").linear(normed("layer_norm2"));
  h = settings.activation == checkpoint::Activation::Gelu ? b.gelu(h) : b.quick_gelu(h);
  return b.add((layer / "mlp.fc2").linear(h), x);
}

}  // namespace sfumato::models
