#pragma once

namespace sfumato::target {

/// How many integers of the argument block a Vulkan kernel takes as push constants: the 128 bytes that every device
/// has. Any more are a uniform buffer, bound after the kernel's own buffers.
constexpr int kVulkanPushedIntegers = 32;

}  // namespace sfumato::target
