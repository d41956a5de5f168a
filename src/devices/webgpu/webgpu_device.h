#pragma once

#include <memory>

#include "devices/gpus.h"
#include "devices/webgpu/api.h"

namespace sfumato::devices::webgpu {

/// A device for the adapter that `gpu` describes. WebGPU itself holds it to the limits and features of `target`.
std::unique_ptr<runtime::Device> open_device(const Api& api, WGPUAdapter adapter, const Gpu& gpu,
                                             const target::Target& target);

}  // namespace sfumato::devices::webgpu
