#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::cpu {

Lowering lower_layer_norm(const Problem& problem);
Lowering lower_row_moments(const Problem& problem);
Lowering lower_group_affine(const Problem& problem);

}  // namespace sfumato::schedule::cpu
