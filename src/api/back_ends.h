#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "target/target.h"

namespace sfumato::api {

struct GpuBackEnd {
  /// As `--device` spells it, and as its targets' names begin.
  std::string_view name;
  target::Architecture architecture;
};

/// Where several reach one GPU, the earlier is the faster.
inline constexpr std::array<GpuBackEnd, 4> kGpuBackEnds{{{"cuda", target::Architecture::Cuda},
                                                         {"metal", target::Architecture::Metal},
                                                         {"vulkan", target::Architecture::Vulkan},
                                                         {"webgpu", target::Architecture::WebGpu}}};

/// Null for any other name.
inline const GpuBackEnd* find_gpu_back_end(std::string_view name) {
  const auto* const found = std::ranges::find(kGpuBackEnds, name, &GpuBackEnd::name);
  return found == kGpuBackEnds.end() ? nullptr : found;
}

/// Of a device's name or a target's.
inline std::string_view back_end_of(std::string_view name) { return name.substr(0, name.find(':')); }

}  // namespace sfumato::api
