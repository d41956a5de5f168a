#pragma once

#include "devices/gpus.h"
#include "metal/driver/mac.h"

// Each test of this program starts with a fresh stand-in Mac that the product will load, and fails if it misuses that
// or leaks one of its objects.
namespace sfumato::test {

inline mac::GpuModel radeon() {
  return {.name = "AMD Radeon Pro 5500M",
          .families = {2002, 5001},
          .unified_memory = false,
          .threadgroup_bytes = 64 << 10,
          .execution_width = 64};
}

inline mac::GpuModel iris() {
  return {.name = "Intel Iris Plus Graphics 640",
          .families = {2002},
          .low_power = true,
          .max_buffer_bytes = 1 << 30,
          .execution_width = 16};
}

inline std::vector<devices::Gpu> metal_gpus() { return devices::find_gpus(target::Architecture::Metal); }
/// Makes it the Mac's only GPU, and opens it.
std::unique_ptr<runtime::Device> open_metal(const mac::GpuModel& model = {});
/// For the rest of this test the product loads the system's own Metal, if there is one.
void use_system_metal();

}  // namespace sfumato::test
