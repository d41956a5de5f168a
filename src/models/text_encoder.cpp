#include "models/text_encoder.h"

#include <algorithm>

#include "base/error.h"
#include "models/clip.h"

namespace sfumato::models {
namespace {

using checkpoint::TextEncoderSpec;

NodeId embed(const Module& root, NodeId tokens, const Replacements* replacements = nullptr) {
  graph::Builder& b = root.builder();
  NodeId x = b.gather((root / "embeddings.token_embedding").table(), tokens);
  if (replacements != nullptr) x = b.add(b.multiply(x, replacements->kept), replacements->vectors);
  return b.add(x, (root / "embeddings.position_embedding").table());
}

NodeId layer(const Module& root, const TextEncoderSpec& spec, int64_t index, NodeId x) {
  const ClipLayer settings{spec.heads.value, spec.activation.value, spec.norm_epsilon, /*causal=*/true};
  return clip_layer(root / "encoder.layers" / index, settings, x);
}

NodeId final_norm(const Module& root, const TextEncoderSpec& spec, NodeId x) {
  return (root / "final_layer_norm").layer_norm(x, spec.norm_epsilon);
}

NodeId project(const Module& root, NodeId end) { return (root / "text_projection").linear(end); }

TextOutputs text_encoder(const Module& root, const TextEncoderSpec& spec, size_t index, const TextInputs& inputs) {
  ensure(inputs.clip_skip >= 1 && inputs.clip_skip <= spec.max_clip_skip(), "{} cannot skip to layer -{}", spec.name,
         inputs.clip_skip);
  NodeId x = embed(root, inputs.tokens[index], inputs.replacements.empty() ? nullptr : &inputs.replacements[index]);
  int64_t done = 0;
  const auto run_until = [&](int64_t layers) {
    for (; done < layers; ++done) x = layer(root, spec, done, x);
  };

  run_until(spec.context_layers - std::max<int64_t>(inputs.clip_skip - spec.usual_clip_skip, 0));
  TextOutputs outputs{.context = spec.normalizes_context ? final_norm(root, spec, x) : x};
  if (spec.pooled_width == 0) return outputs;

  ensure(inputs.end_position.has_value(), "{} needs the position of the end token", spec.name);
  run_until(spec.layers);
  outputs.pooled = project(root, final_norm(root, spec, root.builder().gather(x, *inputs.end_position)));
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

TextStates text_states(graph::Builder& builder, const TextEncoderSpec& spec, const TensorSource& tensors, NodeId tokens,
                       NodeId end_position) {
  const Module root(builder, tensors, spec.name);
  TextStates states{.hidden = {embed(root, tokens)}};
  for (int64_t index = 0; index < (spec.normalizes_context ? spec.context_layers : spec.layers); ++index) {
    states.hidden.push_back(layer(root, spec, index, states.hidden.back()));
  }
  states.normalized = final_norm(root, spec, states.hidden.back());
  states.end = builder.gather(states.normalized, end_position);
  if (spec.pooled_width > 0) states.pooled = project(root, states.end);
  return states;
}

}  // namespace sfumato::models
