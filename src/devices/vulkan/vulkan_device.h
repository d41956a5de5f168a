#pragma once

#include <memory>

#include "devices/vulkan/adapter.h"
#include "runtime/device.h"

namespace sfumato::devices::vulkan {

/// The target is the adapter's own, or one that asks for less.
std::unique_ptr<runtime::Device> open_device(const Adapter& adapter, const target::Target& target);

}  // namespace sfumato::devices::vulkan
