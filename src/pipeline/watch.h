#pragma once

#include <functional>

#include "base/shape.h"
#include "runtime/device.h"

namespace sfumato::pipeline {

/// The clean latents as one step sees them: a weighted sum of two tensors on the device, each a whole buffer of f32.
/// Only work that is asked of the device at once may read them.
struct Estimate {
  Shape shape;
  const runtime::Buffer& latent;
  const runtime::Buffer& prediction;
  float latent_weight = 0;
  float prediction_weight = 0;
};

/// How the host follows the sampling.
struct Watch {
  std::function<void(const Estimate&)> estimate;
  /// Otherwise no step reads from the device, and a NaN is found only after the last.
  bool finds_nan_early = true;
};

}  // namespace sfumato::pipeline
