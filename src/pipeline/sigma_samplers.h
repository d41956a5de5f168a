#pragma once

#include "pipeline/sampler.h"

namespace sfumato::pipeline {

/// The samplers that go from each noise level to the next, on any schedule. Their latent is the picture plus sigma
/// times noise, as in Karras et al., "Elucidating the Design Space of Diffusion-Based Generative Models".
SamplingPlan plan_by_sigmas(const Sampling& sampling);

}  // namespace sfumato::pipeline
