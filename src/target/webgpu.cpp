#include "target/webgpu.h"

#include <algorithm>

namespace sfumato::target {
namespace {

/// So that an index into any tensor fits 32 bits.
constexpr uint64_t kMostBufferBytes = uint64_t{1} << 31;
/// Metal refuses larger groups for kernels that use many registers, whatever the adapter says.
constexpr uint32_t kMostThreads = 256;
/// On Metal, storage buffers share their 31 places with the implementation's own.
constexpr uint32_t kMostBindings = 16;

}  // namespace

Target webgpu_target(const WebGpuAbilities& adapter) {
  Target target = find_preset("webgpu").value();
  target.name = "webgpu:native";
  target.max_threads = static_cast<int>(
      std::min({adapter.max_compute_invocations_per_workgroup, adapter.max_compute_workgroup_size_x, kMostThreads}));
  target.shared_bytes = adapter.max_compute_workgroup_storage_size;
  target.subgroup_size = adapter.subgroups ? static_cast<int>(adapter.subgroup_min_size) : 1;
  target.stores_halves = adapter.shader_f16;
  target.max_bindings = static_cast<int>(std::min(adapter.max_storage_buffers_per_shader_stage, kMostBindings));
  // Adapters report sizes such as 2^31 - 1, and a binding is rounded up.
  const uint64_t bytes = std::min({adapter.max_buffer_size, adapter.max_storage_buffer_binding_size, kMostBufferBytes});
  target.max_buffer_bytes = bytes - bytes % target.buffer_alignment;
  return target;
}

WebGpuAbilities webgpu_needs(const Target& target) {
  return {.max_buffer_size = std::max(target.max_buffer_bytes, WebGpuAbilities().max_buffer_size),
          .max_storage_buffer_binding_size = target.max_buffer_bytes,
          .max_storage_buffers_per_shader_stage = static_cast<uint32_t>(target.max_bindings),
          .max_compute_workgroup_storage_size = static_cast<uint32_t>(target.shared_bytes),
          .max_compute_invocations_per_workgroup = static_cast<uint32_t>(target.max_threads),
          .max_compute_workgroup_size_x = static_cast<uint32_t>(target.max_threads),
          .shader_f16 = target.stores_halves,
          .subgroups = target.subgroup_size > 1,
          .subgroup_min_size = static_cast<uint32_t>(target.subgroup_size)};
}

}  // namespace sfumato::target
