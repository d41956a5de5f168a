#pragma once

#include "devices/gpus.h"

namespace sfumato::devices {

/// As `find_gpus`.
std::vector<Gpu> find_metal_gpus();

}  // namespace sfumato::devices
