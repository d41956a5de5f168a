#include "devices/vulkan/context.h"

#include <vector>

#include "base/error.h"

namespace sfumato::devices::vulkan {

Context::Context(Adapter opened, target::Target kept) : adapter(std::move(opened)), target(std::move(kept)) {
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  std::vector<const char*> extensions;
  const auto enable = [&](const Extension& extension) {
    if (has_extension(adapter.extensions, extension.name)) extensions.push_back(extension.name);
  };
  enable(kPortabilitySubset);
  enable(kMemoryBudget);

  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  if (adapter.subgroups.can_fill) {
    enable(kSubgroupSizeControl);
    chain(info, subgroups);
  }

  VkPhysicalDeviceShaderFloat16Int8Features arithmetic{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES, .shaderFloat16 = VK_TRUE};
  VkPhysicalDevice16BitStorageFeatures storage{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
                                               .storageBuffer16BitAccess = VK_TRUE};
  if (target.stores_halves) {
    enable(kFloat16);
    enable(kFloatControls);
    chain(info, arithmetic);
    chain(info, storage);
  }

  VkPhysicalDeviceVulkanMemoryModelFeatures model{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES, .vulkanMemoryModel = VK_TRUE};
  matrix::Features matrices{.cooperativeMatrix = VK_TRUE};
  if (!target.atoms.empty()) {
    enable(kMemoryModel);
    enable(kMatrices);
    chain(info, model);
    chain(info, matrices);
  }

  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  check(vkCreateDevice(adapter.handle, &info, nullptr, &device), "be opened");
  volkLoadDeviceTable(this, device);
}

Context::~Context() { vkDestroyDevice(device, nullptr); }

void Context::check(VkResult result, std::string_view doing) const {
  if (result == VK_SUCCESS) return;
  fail(Fault::Environment, "{} could not {} (Vulkan's error {}): {}", adapter.gpu.name, doing, static_cast<int>(result),
       explain(result));
}

}  // namespace sfumato::devices::vulkan
