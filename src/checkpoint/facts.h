#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/family.h"
#include "checkpoint/sources.h"
#include "checkpoint/verdict.h"

// What shapes cannot tell. Each fact comes from the first of these to give it: a flag, the folder's config or a
// sidecar, markers and metadata, the file's name, a probe, the family's convention.
namespace sfumato::checkpoint {

/// Refuses settings that change a component's mathematics in ways that Sfumato does not follow.
void check_settings(const Sources& sources, Verdict& verdict);
/// The same for the blocks that a UNet and a ControlNet have in common.
void check_block_settings(const Config& config, Verdict& verdict);

// How each component computes: heads, norms, activations and scales.
void decide_text_encoder(TextEncoderSpec& spec, Family family, const Sources& sources, int index, Verdict& verdict);
/// `unet` may be a ControlNet.
void decide_unet(UNetSpec& spec, Family family, const Sources& sources, const Part& unet, Verdict& verdict);
inline void decide_unet(UNetSpec& spec, Family family, const Sources& sources, Verdict& verdict) {
  decide_unet(spec, family, sources, sources.unet, verdict);
}
/// `vae` is the one in use, which need not be the model's own.
void decide_vae(VaeSpec& spec, Family family, const Sources& sources, const Part& vae, Verdict& verdict);

/// An encoder has the decoder's norm groups.
void check_vae_encoder(const VaeSpec& spec, const Part& vae, Verdict& verdict);

/// How the whole is sampled: prediction, noise, scheduler, preset and size.
void decide_sampling(ModelSpec& spec, Family family, const Sources& sources, const Overrides& overrides,
                     Verdict& verdict);

}  // namespace sfumato::checkpoint
