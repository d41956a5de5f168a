#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::cpu {

/// Whether the node is a 3x3 Conv with stride 1.
bool suits_winograd(const graph::Graph& graph, graph::NodeId id);

/// A convolution with a quarter of the multiplications, at tiles of 4.
///
/// The image's tiles go through in rounds that fit the shared cache. One kernel computes what comes before the
/// convolution and transforms it into the workspace. The other owns a block of tiles and one weight panel: it
/// transforms the filters a slab at a time, multiplies point by point, transforms back and stores. Filters stay in
/// their stored 16 bits; kept transformed, they would be eight times as large.
Lowering lower_winograd(const Problem& problem, const Winograd& schedule);

}  // namespace sfumato::schedule::cpu
