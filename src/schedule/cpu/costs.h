#pragma once

#include "schedule/lowering.h"

namespace sfumato::schedule::cpu {

// Rough times for each of the graph's multiply-adds, where 1 is the core's peak. They put a tuner's candidates in
// order.

double matmul_cost(const Problem& problem, const Matmul& schedule);
double strassen_cost(const Problem& problem, const Strassen& schedule);
double winograd_cost(const Problem& problem, const Winograd& schedule);
double attention_cost(const Problem& problem, const Attention& schedule);

}  // namespace sfumato::schedule::cpu
