#pragma once

#include <vector>

#include "devices/gpus.h"

namespace sfumato::devices {

/// NVIDIA's GPUs of compute capability 7.5 and later. See `find_gpus`.
std::vector<Gpu> find_cuda_gpus();

}  // namespace sfumato::devices
