#include "models/image_encoder.h"

#include "models/clip.h"

namespace sfumato::models {
namespace {

/// Patches do not overlap, so their convolution is a matrix. It has no bias, which leaves the first token's place free.
NodeId embed(const Module& embeddings, const ImageTokens& inputs) {
  graph::Builder& b = embeddings.builder();
  const NodeId patches = (embeddings / "patch_embedding").linear(inputs.patches);
  const NodeId whole = b.multiply(embeddings.vector("class_embedding"), inputs.is_first);
  const NodeId tokens = b.add(patches, whole);
  return b.add(tokens, (embeddings / "position_embedding").table());
}

}  // namespace

NodeId image_encoder(graph::Builder& builder, const checkpoint::ImageEncoderSpec& spec, const TensorSource& tensors,
                     const ImageTokens& inputs, const std::string& name) {
  const Module root(builder, tensors, name);
  const Module vision = root / "vision_model";
  NodeId x = (vision / "pre_layrnorm").layer_norm(embed(vision / "embeddings", inputs), spec.norm_epsilon);
  for (int64_t index = 0; index < spec.layers; ++index) {
    x = clip_layer(vision / "encoder.layers" / index, {spec.heads, spec.activation, spec.norm_epsilon}, x);
  }
  x = (vision / "post_layernorm").layer_norm(builder.gather(x, inputs.first_position), spec.norm_epsilon);
  return (root / "visual_projection").linear(x);
}

}  // namespace sfumato::models
