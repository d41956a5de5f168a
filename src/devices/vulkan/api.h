#pragma once

#include <volk.h>

#include <string_view>
#include <vector>

namespace sfumato::devices::vulkan {

/// The newest version that we ask for. Vulkan 1.1 is enough.
constexpr uint32_t kApiVersion = VK_API_VERSION_1_3;

/// The process's one instance, whose functions are volk's globals. Fails as `find_gpus` does.
VkInstance instance();

/// Why a call failed, and what the user can do about it.
std::string_view explain(VkResult result);

/// What a function lists that is called once for the count and again for the items.
template <typename Item, typename Function, typename... Arguments>
std::vector<Item> list(const Item& blank, Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

/// Puts `next` into the chain of structures that starts at `head`.
template <typename Head, typename Next>
void chain(Head& head, Next& next) {
  next.pNext = const_cast<void*>(head.pNext);
  head.pNext = &next;
}

/// VK_KHR_cooperative_matrix, which Debian 12's headers predate.
namespace matrix {

constexpr const char* kExtension = "VK_KHR_cooperative_matrix";
constexpr const char* kListShapes = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";

enum class Component : uint32_t { Float16 = 0, Float32 = 1 };
constexpr uint32_t kSubgroupScope = 3;

struct Features {
  VkStructureType sType = static_cast<VkStructureType>(1000506000);
  void* pNext = nullptr;
  VkBool32 cooperativeMatrix = VK_FALSE;
  VkBool32 cooperativeMatrixRobustBufferAccess = VK_FALSE;
};

struct Shape {
  VkStructureType sType = static_cast<VkStructureType>(1000506001);
  void* pNext = nullptr;
  uint32_t MSize = 0, NSize = 0, KSize = 0;
  Component AType{}, BType{}, CType{}, ResultType{};
  VkBool32 saturatingAccumulation = VK_FALSE;
  uint32_t scope = 0;
};

using ListShapes = VkResult(VKAPI_PTR*)(VkPhysicalDevice, uint32_t*, Shape*);

}  // namespace matrix
}  // namespace sfumato::devices::vulkan
