#pragma once

#include <cstdint>

#include "devices/vulkan/adapter.h"

namespace sfumato::devices::vulkan {

enum class Purpose : uint8_t {
  Tensors,  ///< What kernels read and write.
  Staging,  ///< What the host reads and writes, and the device copies or takes as arguments.
};

/// The best of the types whose bits are set in `allowed`.
uint32_t choose_memory_type(const Adapter& adapter, Purpose purpose, uint32_t allowed);

/// Whether the host should map memory of this type. A discrete GPU's own is across a bus, even where it can be mapped.
bool is_shared_with_host(const Adapter& adapter, Purpose purpose, uint32_t type);

}  // namespace sfumato::devices::vulkan
