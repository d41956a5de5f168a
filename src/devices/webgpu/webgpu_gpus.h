#pragma once

#include <vector>

#include "devices/gpus.h"

namespace sfumato::devices {
namespace webgpu {
struct Api;
}

/// What wgpu-native reaches through Vulkan, Metal or Direct3D 12.
std::vector<Gpu> find_webgpu_gpus();
std::vector<Gpu> find_webgpu_gpus(const webgpu::Api& api);

}  // namespace sfumato::devices
