#pragma once

#include "checkpoint/reading.h"

namespace sfumato::checkpoint {

/// Refuses a model of a known family that lacks a part, or was given one in the wrong place. The message names the
/// flag.
void check_parts_present(Reading& reading, const Overrides& overrides);

}  // namespace sfumato::checkpoint
