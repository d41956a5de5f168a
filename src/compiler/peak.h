#pragma once

#include "base/precision.h"
#include "kernel/kernel.h"
#include "kernel/toolchain.h"
#include "runtime/device.h"

namespace sfumato::compiler {

/// The multiply-adds a second that the device reaches with nothing else to do: those of its matrix atom, if it has one
/// for this precision, and otherwise in f32. Takes about half a second.
double measure_peak(runtime::Device& device, kernel::Toolchain& toolchain, Precision precision = Precision::Single);

/// The kernel that it runs.
kernel::Kernel peak_kernel(const target::Target& target, Precision precision);

}  // namespace sfumato::compiler
