#pragma once

#include "pipeline/batch.h"
#include "pipeline/plan.h"
#include "pipeline/workshop.h"

namespace sfumato::pipeline {

/// Replaces the batch's latents, which the pass `from` finished, with ones of the size that `to` draws. `stages` are
/// those of `to`.
Task enlarge(Workshop& workshop, const Hires& hires, const Networks& networks, const Pass& from, const Pass& to,
             const PassStages& stages, Batch& batch);

}  // namespace sfumato::pipeline
