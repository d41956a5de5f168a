#pragma once

#include <memory>
#include <string>

#include "runtime/device.h"

namespace sfumato::devices::cuda {

/// `device` is the driver's handle. An integrated GPU has no memory but the machine's.
std::unique_ptr<runtime::Device> open_device(int device, std::string name, bool is_integrated, target::Target target);

}  // namespace sfumato::devices::cuda
