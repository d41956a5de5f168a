#pragma once

#include <vector>

#include "pipeline/denoiser.h"
#include "pipeline/watch.h"

namespace sfumato::pipeline {

/// Takes the batch's latents through the steps of one pass. Previews are appended to `previews` as they are made.
Task denoise(Workshop& workshop, PassInputs inputs, const Watch& watch, Batch& batch, std::vector<Image>& previews);

}  // namespace sfumato::pipeline
