#pragma once

#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "checkpoint/description.h"

namespace sfumato::adapters {

/// Such as "LoCon, LoRA of rank 16 to 32".
std::string summary_of(const Adapter& adapter);

/// What `inspect` says of it.
std::vector<checkpoint::Detail> details_of(const Adapter& adapter);

}  // namespace sfumato::adapters
