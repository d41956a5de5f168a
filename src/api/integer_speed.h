#pragma once

#include "kernel/toolchain.h"
#include "runtime/device.h"

namespace sfumato::api {

/// How many times as fast a UNet's typical Linear is in 8-bit arithmetic as in f32, on a CPU whose target has an
/// integer atom. It takes about a fifth of a second.
double measure_integer_speedup(runtime::Device& device, kernel::Toolchain& toolchain);

}  // namespace sfumato::api
