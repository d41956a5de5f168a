#include "devices/cuda/cuda_gpus.h"

#include <array>

#include "base/error.h"
#include "devices/cuda/cuda_device.h"
#include "devices/cuda/driver.h"

namespace sfumato::devices {
namespace {

using cuda::DeviceAttribute;
using cuda::driver;

constexpr int kOldestLevel = 75;

Gpu describe(int ordinal, const std::string& driver_version) {
  int device = 0;
  driver().cuDeviceGet(&device, ordinal);
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    driver().cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  std::array<char, 256> letters{};
  driver().cuDeviceGetName(letters.data(), static_cast<int>(letters.size()) - 1, device);
  const std::string name = letters.data();
  size_t memory_bytes = 0;
  driver().cuDeviceTotalMem_v2(&memory_bytes, device);
  const bool is_integrated = attribute(DeviceAttribute::Integrated) != 0;

  target::Target most = target::cuda_target(10 * attribute(DeviceAttribute::CapabilityMajor) +
                                            attribute(DeviceAttribute::CapabilityMinor));
  most.workers = attribute(DeviceAttribute::Multiprocessors);
  most.shared_bytes = attribute(DeviceAttribute::MostSharedBytes);
  return {.name = name,
          .driver = driver_version,
          .kind = is_integrated ? Gpu::Kind::Integrated : Gpu::Kind::Discrete,
          .memory_bytes = memory_bytes,
          .target = std::move(most),
          .open = [=](const target::Target& target) { return cuda::open_device(device, name, is_integrated, target); }};
}

}  // namespace

std::vector<Gpu> find_cuda_gpus() {
  const std::string driver_version = cuda::start_driver();
  int count = 0;
  driver().cuDeviceGetCount(&count);
  std::vector<Gpu> usable;
  std::string problem = "NVIDIA's driver finds no GPU. See whether `nvidia-smi` lists one.";
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Gpu gpu = describe(ordinal, driver_version);
    if (gpu.target.level >= kOldestLevel) {
      usable.push_back(std::move(gpu));
    } else {
      problem = fmt::format("{} is sm_{}, and the CUDA back end needs sm_{} or later. Use --device vulkan.", gpu.name,
                            gpu.target.level, kOldestLevel);
    }
  }
  if (usable.empty()) fail(Fault::Environment, "{}", problem);
  return usable;
}

}  // namespace sfumato::devices
