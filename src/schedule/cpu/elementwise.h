#pragma once

#include <functional>

#include "schedule/emitter.h"

namespace sfumato::schedule::cpu {

/// A fusion with no anchor, or with a Gather.
Lowering lower_elementwise(const Problem& problem);

/// Finishes a kernel whose tasks each run `body` on a few of the root's pixels.
Lowering lower_by_pixel(Emitter& emitter, const Shape& shape, const std::function<void(const Pixel&)>& body);

}  // namespace sfumato::schedule::cpu
