#pragma once

#include "kernel/toolchain.h"
#include "runtime/device.h"

namespace sfumato::compiler {

/// The f32 multiply-adds a second that the device reaches with nothing else to do. Takes about half a second.
double measure_peak(runtime::Device& device, kernel::Toolchain& toolchain);

}  // namespace sfumato::compiler
