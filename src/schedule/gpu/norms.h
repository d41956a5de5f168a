#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::gpu {

/// A team holds a pixel in its registers, so memory is read once.
Lowering lower_layer_norm(const Problem& problem);
/// A team walks one vector of channels along a row.
Lowering lower_row_moments(const Problem& problem);
/// A task takes one group of one image.
Lowering lower_group_affine(const Problem& problem);

}  // namespace sfumato::schedule::gpu
