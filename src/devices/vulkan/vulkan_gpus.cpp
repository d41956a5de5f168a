#include "devices/vulkan/vulkan_gpus.h"

#include "base/error.h"
#include "devices/vulkan/vulkan_device.h"

namespace sfumato::devices {

std::vector<Gpu> find_vulkan_gpus() {
  VkInstance instance = vulkan::instance();
  const auto handles = vulkan::list(VkPhysicalDevice{}, vkEnumeratePhysicalDevices, instance);
  if (handles.empty()) {
    fail(Fault::Environment,
         "no Vulkan driver here found a GPU. Install your GPU's driver, and in a container pass the "
         "GPU through.");
  }
  std::vector<Gpu> gpus;
  for (VkPhysicalDevice handle : handles) {
    const std::optional<vulkan::Adapter> adapter = vulkan::Adapter::examine(handle);
    if (!adapter) continue;
    gpus.push_back(adapter->gpu);
    gpus.back().open = [adapter = *adapter](const target::Target& target) { return open_device(adapter, target); };
  }
  if (gpus.empty()) fail(Fault::Environment, "no GPU here can compute with Vulkan 1.1. Update its driver.");
  return gpus;
}

}  // namespace sfumato::devices
