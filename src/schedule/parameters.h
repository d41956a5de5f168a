#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "schedule/schedule.h"

namespace sfumato::schedule {

/// One of a schedule's numbers, for whatever treats all templates alike.
struct Parameter {
  std::string_view name;
  int64_t value = 0;
  /// Beyond this, a kernel would be absurdly large.
  int64_t most = 0;
};

std::vector<Parameter> parameters_of(Schedule schedule);
Schedule with_parameter(Schedule schedule, size_t index, int64_t value);

/// The reverse of `to_string`. Nothing unless it names a template, and gives each of its parameters within bounds.
std::optional<Schedule> parse_schedule(std::string_view text);

}  // namespace sfumato::schedule
