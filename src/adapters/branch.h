#pragma once

#include <memory>
#include <span>

#include "adapters/arithmetic.h"
#include "base/weight_recipe.h"

namespace sfumato::adapters {

/// One factor of the branch that adds these products to a tensor. Their ranks lie side by side.
std::unique_ptr<const Delta> stack_factors(std::span<const LowRankFactors> products, Factor factor);

}  // namespace sfumato::adapters
