#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "devices/vulkan/context.h"
#include "devices/vulkan/memory_types.h"

namespace sfumato::devices::vulkan {

/// Kernels read 16-bit elements by the word, and Vulkan has no empty ranges.
constexpr uint64_t whole_words(uint64_t bytes) { return bytes == 0 ? 4 : (bytes + 3) / 4 * 4; }

/// A buffer with memory of its own. Weights and arenas come in a few large pieces, so there is nothing to sub-allocate.
class Allocation {
 public:
  Allocation(std::shared_ptr<const Context> context, Purpose purpose, uint64_t bytes);

  VkBuffer buffer() const { return *buffer_; }
  /// Null unless the host shares this memory.
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }

 private:
  std::shared_ptr<const Context> context_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  void* mapped_ = nullptr;
};

/// The bytes of tensors that could be added to the `held` that there are.
uint64_t room_for_tensors(const Adapter& adapter, uint64_t held);

}  // namespace sfumato::devices::vulkan
