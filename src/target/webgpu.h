#pragma once

#include <cstdint>

#include "target/target.h"

namespace sfumato::target {

/// The limits and features of a WebGPU adapter or device that matter to us, by the specification's names and with its
/// defaults.
struct WebGpuAbilities {
  uint64_t max_buffer_size = uint64_t{256} << 20;
  uint64_t max_storage_buffer_binding_size = uint64_t{128} << 20;
  uint32_t max_storage_buffers_per_shader_stage = 8;
  uint32_t max_compute_workgroup_storage_size = 16384;
  uint32_t max_compute_invocations_per_workgroup = 256;
  uint32_t max_compute_workgroup_size_x = 256;
  bool shader_f16 = false;
  bool subgroups = false;
  /// Leave it if the adapter does not tell.
  uint32_t subgroup_min_size = 4;
};

/// `webgpu:native`: the most that such an adapter can do.
Target webgpu_target(const WebGpuAbilities& adapter);

/// What to request of an adapter, for a device that can do all that the target says and little more.
WebGpuAbilities webgpu_needs(const Target& target);

}  // namespace sfumato::target
