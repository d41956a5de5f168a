#pragma once

#include <vector>

#include "devices/gpus.h"

namespace sfumato::devices {

/// Those of Vulkan 1.1 or later.
std::vector<Gpu> find_vulkan_gpus();

}  // namespace sfumato::devices
