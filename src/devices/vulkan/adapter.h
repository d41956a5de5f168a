#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "devices/gpus.h"
#include "devices/vulkan/api.h"

namespace sfumato::devices::vulkan {

/// An optional part of Vulkan.
struct Extension {
  const char* name;
  /// The version that made it a part of the core.
  uint32_t core_version = UINT32_MAX;
};

constexpr Extension kFloat16{VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, VK_API_VERSION_1_2};
constexpr Extension kFloatControls{VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_API_VERSION_1_2};
constexpr Extension kMemoryModel{VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, VK_API_VERSION_1_2};
constexpr Extension kSubgroupSizeControl{VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3};
constexpr Extension kMatrices{matrix::kExtension};
constexpr Extension kMemoryBudget{VK_EXT_MEMORY_BUDGET_EXTENSION_NAME};
constexpr Extension kPortabilitySubset{"VK_KHR_portability_subset"};

/// The sizes that a compute shader's subgroups may have.
struct SubgroupSizes {
  uint32_t least = 0;
  uint32_t most = 0;
  /// Whether a pipeline can ask for full subgroups, and whether for one size.
  bool can_fill = false;
  bool can_choose = false;
};

/// A physical device, and what it has told us.
struct Adapter {
  /// Nothing if it is older than Vulkan 1.1, or cannot compute.
  static std::optional<Adapter> examine(VkPhysicalDevice handle);

  bool has(const Extension& extension) const;

  VkPhysicalDevice handle = VK_NULL_HANDLE;
  /// The lesser of its own and ours.
  uint32_t version = 0;
  std::vector<VkExtensionProperties> extensions;
  uint32_t queue_family = 0;
  VkPhysicalDeviceMemoryProperties memory{};
  SubgroupSizes subgroups;
  /// All but its `open`.
  Gpu gpu;
};

}  // namespace sfumato::devices::vulkan
