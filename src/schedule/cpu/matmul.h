#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::cpu {

/// A Linear, or a Conv as a product whose left rows are gathered tap by tap.
///
/// A task owns a block of pixels and a run of weight panels. For each slab of input channels it stages its input,
/// widens one panel at a time and adds to its sums, all in the core's cache. Then it stores the sums.
Lowering lower_matmul(const Problem& problem, const Matmul& schedule);

/// The atom that it multiplies with, if the factors may be rounded for one and the input channels fill it.
std::optional<MatrixAtom> matmul_atom(const Problem& problem);

}  // namespace sfumato::schedule::cpu
