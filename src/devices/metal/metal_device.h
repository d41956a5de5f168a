#pragma once

#include <memory>

#include "devices/metal/objc.h"
#include "runtime/device.h"

namespace sfumato::devices::metal {

/// `device` is an MTLDevice that can do all that `target` says.
std::unique_ptr<runtime::Device> open_device(const Object& device, const target::Target& target);

}  // namespace sfumato::devices::metal
