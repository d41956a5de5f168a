#pragma once

#include "checkpoint/upscaler.h"
#include "graph/builder.h"

namespace sfumato::models {

/// Wang et al., "ESRGAN: Enhanced Super-Resolution Generative Adversarial Networks". From cells, whose channels go by
/// colour, then row, then column, to RGB. Black is 0 and white 1, unclamped.
graph::NodeId esrgan(graph::Builder& builder, const checkpoint::UpscalerSpec& spec, const TensorSource& tensors,
                     graph::NodeId cells);

}  // namespace sfumato::models
