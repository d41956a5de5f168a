#pragma once

#include <vector>

#include "schedule/lowering.h"

namespace sfumato::schedule {

/// Whether `lower` takes it, and the target can run the result.
bool is_legal(const Problem& problem, const Schedule& schedule);

/// A guess at the time that a legal schedule takes, good only for comparing those of one problem.
double estimated_cost(const Problem& problem, const Schedule& schedule);

/// The legal schedules that differ by a step in one parameter, or by opposite steps in two.
std::vector<Schedule> neighbours(const Problem& problem, const Schedule& schedule);

}  // namespace sfumato::schedule
