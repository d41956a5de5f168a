#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::cpu {

/// Attention that never writes its score matrix.
///
/// One kernel gathers each head's keys and values side by side. In the other, a task owns some queries of one head,
/// and streams over the keys with a running softmax. Queries lie across the lanes, so the softmax needs no work across
/// a vector, and a head of any width wastes nothing.
Lowering lower_attention(const Problem& problem, const Attention& schedule);

}  // namespace sfumato::schedule::cpu
