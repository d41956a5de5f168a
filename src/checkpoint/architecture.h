#pragma once

#include "checkpoint/model_spec.h"
#include "checkpoint/part_reader.h"

// Each reads a part block by block, takes its tensors, and fills in all of its spec that shapes can tell.
namespace sfumato::checkpoint {

/// Shapes give only the sum of `pooled_width` and `size_features`, which is returned in the latter.
UNetSpec read_unet(PartReader& reader);
/// Likewise.
ControlNetSpec read_controlnet(PartReader& reader);
/// Its decoder.
VaeSpec read_vae(PartReader& reader);
/// The encoder that goes with that decoder: the spec's `down`.
std::vector<std::vector<int64_t>> read_vae_encoder(PartReader& reader, const VaeSpec& spec);
TextEncoderSpec read_text_encoder(PartReader& reader, bool is_pooled);

/// Takes nothing, so it can tell a VAE of another architecture from a damaged one.
int64_t latent_channels(const PartReader& vae);
/// The layers of either of CLIP's transformers. Returns how many there are.
int64_t read_clip_layers(PartReader& reader, std::string_view list, int64_t width);

}  // namespace sfumato::checkpoint
