#include "models/vae.h"

#include "base/error.h"
#include "models/attention.h"
#include "models/resnet.h"
#include "models/tiny_vae.h"

namespace sfumato::models {
namespace {

constexpr float kNormEpsilon = 1e-6F;
/// As a logarithm: the least that a sample takes notice of.
constexpr float kNoVariance = -30;

NodeId middle_block(const Module& block, NodeId x, GroupNorm norm) {
  x = resnet(block / "resnets.0", x, norm);
  const NodeId pixels = (block / "attentions.0.group_norm").group_norm(x, norm.groups, norm.epsilon);
  x = block.builder().add(attention(block / "attentions.0", pixels, pixels, 1), x);
  return resnet(block / "resnets.1", x, norm);
}

}  // namespace

NodeId vae_encoder(graph::Builder& builder, const checkpoint::VaeSpec& spec, const TensorSource& tensors,
                   NodeId image) {
  ensure(spec.has_encoder(), "the VAE has no encoder");
  const Module root(builder, tensors, "vae");
  const Module encoder = root / "encoder";
  if (spec.is_tiny) {
    const NodeId latent = tiny_encoder(encoder / "layers", spec, image);
    return builder.concat(latent, builder.affine(latent, 0, kNoVariance));
  }
  const GroupNorm norm{spec.norm_groups.value, kNormEpsilon};

  NodeId x = (encoder / "conv_in").conv(image);
  for (int64_t at = 0; at < std::ssize(spec.down); ++at) {
    const Module level = encoder / "down_blocks" / at;
    for (int64_t index = 0; index < std::ssize(spec.down[at]); ++index) x = resnet(level / "resnets" / index, x, norm);
    if (at + 1 < std::ssize(spec.down)) x = (level / "downsamplers.0.conv").halving_conv(x);
  }
  x = middle_block(encoder / "mid_block", x, norm);
  return (root / "quant_conv").linear(activate_and_convolve(encoder / "conv_norm_out", encoder / "conv_out", x, norm));
}

NodeId vae_decoder(graph::Builder& builder, const checkpoint::VaeSpec& spec, const TensorSource& tensors,
                   NodeId latent) {
  const Module root(builder, tensors, "vae");
  const Module decoder = root / "decoder";
  if (spec.is_tiny) return tiny_decoder(decoder / "layers", spec, latent);
  const GroupNorm norm{spec.norm_groups.value, kNormEpsilon};

  NodeId x = (decoder / "conv_in").conv((root / "post_quant_conv").linear(latent));
  x = middle_block(decoder / "mid_block", x, norm);
  for (int64_t at = 0; at < std::ssize(spec.up); ++at) {
    const Module level = decoder / "up_blocks" / at;
    for (int64_t index = 0; index < std::ssize(spec.up[at]); ++index) x = resnet(level / "resnets" / index, x, norm);
    if (at + 1 == std::ssize(spec.up)) break;
    const Shape shape = builder.shape(x);
    x = (level / "upsamplers.0.conv").conv(builder.upsample(x, 2 * shape.height, 2 * shape.width));
  }
  return activate_and_convolve(decoder / "conv_norm_out", decoder / "conv_out", x, norm);
}

}  // namespace sfumato::models
