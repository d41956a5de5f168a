#include "models/text_encoder.h"

#include <algorithm>

#include "base/error.h"
#include "models/module.h"

namespace sfumato::models {
namespace {

using checkpoint::TextEncoderSpec;

NodeId causal_attention(const Module& module, NodeId x, int64_t heads) {
  const NodeId q = (module / "q_proj").linear(x);
  const NodeId k = (module / "k_proj").linear(x);
  const NodeId v = (module / "v_proj").linear(x);
  return (module / "out_proj").linear(module.builder().attention(q, k, v, heads, /*causal=*/true));
}

NodeId encoder_layer(const Module& layer, const TextEncoderSpec& spec, NodeId x) {
  graph::Builder& b = layer.builder();
  const auto normed = [&](const char* norm) { return (layer / norm).layer_norm(x, spec.norm_epsilon); };
  x = b.add(causal_attention(layer / "self_attn", normed("layer_norm1"), spec.heads.value), x);
  NodeId h = (layer / "mlp.fc1").linear(normed("layer_norm2"));
  h = spec.activation.value == checkpoint::Activation::Gelu ? b.gelu(h) : b.quick_gelu(h);
  return b.add((layer / "mlp.fc2").linear(h), x);
}

TextOutputs text_encoder(const Module& root, const TextEncoderSpec& spec, NodeId tokens, const TextInputs& inputs) {
  ensure(inputs.clip_skip >= 1 && inputs.clip_skip <= spec.max_clip_skip(), "{} cannot skip to layer -{}", spec.name,
         inputs.clip_skip);
  graph::Builder& b = root.builder();
  const Module final_norm = root / "final_layer_norm";

  NodeId x = b.gather((root / "embeddings.token_embedding").table(), tokens);
  x = b.add(x, (root / "embeddings.position_embedding").table());
  int64_t done = 0;
  const auto run_until = [&](int64_t layers) {
    for (; done < layers; ++done) x = encoder_layer(root / "encoder.layers" / done, spec, x);
  };

  run_until(spec.context_layers - std::max<int64_t>(inputs.clip_skip - spec.usual_clip_skip, 0));
  TextOutputs outputs{.context = spec.normalizes_context ? final_norm.layer_norm(x, spec.norm_epsilon) : x};
  if (spec.pooled_width == 0) return outputs;

  ensure(inputs.end_position.has_value(), "{} needs the position of the end token", spec.name);
  run_until(spec.layers);
  const NodeId end = final_norm.layer_norm(b.gather(x, *inputs.end_position), spec.norm_epsilon);
  outputs.pooled = (root / "text_projection").linear(end);
  return outputs;
}

}  // namespace

TextOutputs text_encoders(graph::Builder& builder, std::span<const TextEncoderSpec> specs, const TensorSource& tensors,
                          const TextInputs& inputs) {
  ensure(!specs.empty() && inputs.tokens.size() == specs.size(), "{} text encoders were given {} rows of tokens",
         specs.size(), inputs.tokens.size());
  TextOutputs all;
  for (size_t index = 0; index < specs.size(); ++index) {
    const TextOutputs one =
        text_encoder({builder, tensors, specs[index].name}, specs[index], inputs.tokens[index], inputs);
    all.context = index == 0 ? one.context : builder.concat(all.context, one.context);
    if (one.pooled) all.pooled = one.pooled;
  }
  return all;
}

}  // namespace sfumato::models
