#include "models/text_encoder.h"

#include <algorithm>

#include "base/error.h"
#include "models/clip.h"

namespace sfumato::models {
namespace {

using checkpoint::TextEncoderSpec;

TextOutputs text_encoder(const Module& root, const TextEncoderSpec& spec, size_t index, const TextInputs& inputs) {
  ensure(inputs.clip_skip >= 1 && inputs.clip_skip <= spec.max_clip_skip(), "{} cannot skip to layer -{}", spec.name,
         inputs.clip_skip);
  graph::Builder& b = root.builder();
  const Module final_norm = root / "final_layer_norm";

  NodeId x = b.gather((root / "embeddings.token_embedding").table(), inputs.tokens[index]);
  if (!inputs.replacements.empty()) {
    x = b.add(b.multiply(x, inputs.replacements[index].kept), inputs.replacements[index].vectors);
  }
  x = b.add(x, (root / "embeddings.position_embedding").table());
  const ClipLayer layer{spec.heads.value, spec.activation.value, spec.norm_epsilon, /*causal=*/true};
  int64_t done = 0;
  const auto run_until = [&](int64_t layers) {
    for (; done < layers; ++done) x = clip_layer(root / "encoder.layers" / done, layer, x);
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
    const TextOutputs one = text_encoder({builder, tensors, specs[index].name}, specs[index], index, inputs);
    all.context = index == 0 ? one.context : builder.concat(all.context, one.context);
    if (one.pooled) all.pooled = one.pooled;
  }
  return all;
}

}  // namespace sfumato::models
