#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace sfumato::target {

/// What kernels for `wanted` need and a device that offers `offered` lacks, each as a phrase such as "f16 storage".
/// Empty if it can run them. Whatever only guides a schedule, such as the size of a cache, is no need.
std::vector<std::string> shortfall(const Target& wanted, const Target& offered);

}  // namespace sfumato::target
