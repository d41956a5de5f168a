#include "devices/vulkan/memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/shape.h"
#include "os/memory.h"

namespace sfumato::devices::vulkan {

Allocation::Allocation(std::shared_ptr<const Context> context, Purpose purpose, uint64_t bytes)
    : context_(std::move(context)) {
  const Context& vk = *context_;
  const std::string doing = fmt::format("allocate {} MiB", ceil_div(static_cast<int64_t>(bytes), 1 << 20));
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  usage |= purpose == Purpose::Tensors ? VK_BUFFER_USAGE_STORAGE_BUFFER_BIT : VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  buffer_ = vk.make(vk.vkCreateBuffer, vk.vkDestroyBuffer,
                    {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = whole_words(bytes), .usage = usage}, doing);

  VkMemoryRequirements needs;
  vk.vkGetBufferMemoryRequirements(vk.device, *buffer_, &needs);
  const uint32_t type = choose_memory_type(vk.adapter, purpose, needs.memoryTypeBits);
  memory_ = vk.make(
      vk.vkAllocateMemory, vk.vkFreeMemory,
      {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type}, doing);
  vk.check(vk.vkBindBufferMemory(vk.device, *buffer_, *memory_, 0), doing);
  if (is_shared_with_host(vk.adapter, purpose, type)) {
    vk.check(vk.vkMapMemory(vk.device, *memory_, 0, VK_WHOLE_SIZE, 0, &mapped_), doing);
  }
}

uint64_t room_for_tensors(const Adapter& adapter, uint64_t held) {
  const uint32_t heap = adapter.memory.memoryTypes[choose_memory_type(adapter, Purpose::Tensors, UINT32_MAX)].heapIndex;
  const uint64_t size = adapter.memory.memoryHeaps[heap].size;
  // Without the driver's figures, an eighth is left for the desktop and other programs.
  uint64_t budget = size - size / 8;
  uint64_t used = held;
  if (adapter.has(kMemoryBudget)) {
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budgets};
    vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &head);
    budget = budgets.heapBudget[heap];
    used = budgets.heapUsage[heap];
  }
  // Pipelines and command buffers come out of the same heap.
  used += std::min(size / 32, uint64_t{128} << 20);
  const uint64_t room = budget - std::min(budget, used);
  return adapter.gpu.kind == Gpu::Kind::Software ? std::min(room, os::available_memory()) : room;
}

}  // namespace sfumato::devices::vulkan
