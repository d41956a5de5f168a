#include "devices/vulkan/memory_types.h"

#include <array>
#include <optional>

#include "base/error.h"

namespace sfumato::devices::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
/// Any other flag marks memory for a special use.
constexpr VkMemoryPropertyFlags kOrdinary =
    kMappable | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// Higher is better, and the first entry matters most.
std::array<uint64_t, 3> merit(const Adapter& adapter, Purpose purpose, const VkMemoryType& type) {
  const bool local = type.propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const bool cached = type.propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const bool mappable = (type.propertyFlags & kMappable) == kMappable;
  const uint64_t size = adapter.memory.memoryHeaps[type.heapIndex].size;
  if (purpose == Purpose::Staging) return {mappable, cached, !local};
  if (adapter.gpu.kind == Gpu::Kind::Discrete) return {local, size, !mappable};
  // All of it is the machine's memory, and what is called local may be only a small part set aside at boot.
  return {size, local, mappable};
}

}  // namespace

uint32_t choose_memory_type(const Adapter& adapter, Purpose purpose, uint32_t allowed) {
  const VkMemoryType* types = adapter.memory.memoryTypes;
  std::optional<uint32_t> best;
  // Among equals, a driver lists the faster first.
  for (uint32_t type = 0; type < adapter.memory.memoryTypeCount; ++type) {
    if (!(allowed >> type & 1) || (types[type].propertyFlags & ~kOrdinary)) continue;
    if (!best || merit(adapter, purpose, types[type]) > merit(adapter, purpose, types[*best])) best = type;
  }
  ensure(best.has_value(), "{} has no memory for buffers", adapter.gpu.name);
  return *best;
}

bool is_shared_with_host(const Adapter& adapter, Purpose purpose, uint32_t type) {
  return (adapter.memory.memoryTypes[type].propertyFlags & kMappable) == kMappable &&
         (purpose == Purpose::Staging || adapter.gpu.kind != Gpu::Kind::Discrete);
}

}  // namespace sfumato::devices::vulkan
