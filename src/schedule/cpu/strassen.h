#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::cpu {

/// Whether the node is a Linear whose input channels can be halved, and no part of a branch.
bool suits_strassen(const graph::Graph& graph, graph::NodeId id);

inline Strassen with_the_blocks_of(const Matmul& plain) {
  return {.rows = plain.rows, .depth = plain.depth, .row_tiles = ceil_div(plain.row_tiles, 2), .panels = plain.panels};
}

/// One level of Strassen's algorithm: seven products of quarters where the definition has eight. The sums of quarters
/// are taken as the input is staged and the weights are widened, so it needs no more memory than a plain product.
/// See Huang, Smith, Henry and van de Geijn, "Strassen's Algorithm Reloaded".
Lowering lower_strassen(const Problem& problem, const Strassen& schedule);

}  // namespace sfumato::schedule::cpu
