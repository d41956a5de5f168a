#pragma once

#include "pipeline/sampler.h"

namespace sfumato::pipeline {

/// The samplers that move by a fixed number of timesteps. Their latent keeps a variance of 1, as in Ho et al.,
/// "Denoising Diffusion Probabilistic Models".
SamplingPlan plan_by_strides(const Sampling& sampling);

}  // namespace sfumato::pipeline
