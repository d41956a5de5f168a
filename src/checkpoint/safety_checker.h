#pragma once

#include <optional>

#include "checkpoint/sources.h"
#include "checkpoint/tensor_views.h"
#include "checkpoint/verdict.h"

namespace sfumato::checkpoint {

/// Always gives a naming, so that other tensors in the checker's place are refused and not passed over.
std::optional<Naming> name_safety_checker(const formats::StoredTensors& tensors);

/// For sources that have one.
SafetyCheckerSpec read_safety_checker(const Sources& sources, TensorViews& tensors, Verdict& verdict);

}  // namespace sfumato::checkpoint
