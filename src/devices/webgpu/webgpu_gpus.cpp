#include "devices/webgpu/webgpu_gpus.h"

#include <optional>

#include "base/error.h"
#include "devices/webgpu/webgpu_device.h"
#include "os/memory.h"
#include "target/webgpu.h"

namespace sfumato::devices {
namespace {

using webgpu::Api;
using webgpu::Owned;
using webgpu::text_of;

/// For a card whose memory nothing tells. With more, a large model streams its weights where it need not.
constexpr uint64_t kAssumedCardBytes = uint64_t{4} << 30;

/// Each keeps the instance alive.
std::vector<Owned<WGPUAdapter>> list_adapters(const Api& api) {
  // Any flag replaces the defaults, which compile shaders to check the indirect dispatches that we never make.
  const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary,
                                  .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  const Owned<WGPUInstance> instance(api.CreateInstance(&descriptor), api.InstanceRelease);
  if (instance == nullptr) return {};
  std::vector<WGPUAdapter> handles(api.InstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (!handles.empty()) api.InstanceEnumerateAdapters(instance, nullptr, handles.data());
  std::vector<Owned<WGPUAdapter>> adapters;
  adapters.reserve(handles.size());
  for (WGPUAdapter handle : handles) adapters.emplace_back(handle, api.AdapterRelease);
  return adapters;
}

target::WebGpuAbilities abilities_of(const Api& api, WGPUAdapter adapter) {
  WGPULimits limits{};
  api.AdapterGetLimits(adapter, &limits);
  return {.max_buffer_size = limits.maxBufferSize,
          .max_storage_buffer_binding_size = limits.maxStorageBufferBindingSize,
          .max_storage_buffers_per_shader_stage = limits.maxStorageBuffersPerShaderStage,
          .max_compute_workgroup_storage_size = limits.maxComputeWorkgroupStorageSize,
          .max_compute_invocations_per_workgroup = limits.maxComputeInvocationsPerWorkgroup,
          .max_compute_workgroup_size_x = limits.maxComputeWorkgroupSizeX,
          .shader_f16 = api.AdapterHasFeature(adapter, WGPUFeatureName_ShaderF16) != 0,
          .subgroups = api.AdapterHasFeature(adapter, static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup)) != 0};
}

Gpu::Kind kind_of(WGPUAdapterType type) {
  if (type == WGPUAdapterType_CPU) return Gpu::Kind::Software;
  return type == WGPUAdapterType_DiscreteGPU ? Gpu::Kind::Discrete : Gpu::Kind::Integrated;
}

std::string_view name_of(WGPUBackendType back_end) {
  if (back_end == WGPUBackendType_Vulkan) return "Vulkan";
  return back_end == WGPUBackendType_Metal ? "Metal" : "Direct3D 12";
}

/// The same GPU, as the back end for the API beneath wgpu-native finds it, if that one is here.
std::optional<Gpu> find_beneath(const std::string& name, WGPUBackendType back_end) {
  try {
    const bool is_metal = back_end == WGPUBackendType_Metal;
    for (Gpu& gpu : find_gpus(is_metal ? target::Architecture::Metal : target::Architecture::Vulkan)) {
      if (gpu.name == name) return std::move(gpu);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::Environment) throw;
  }
  return std::nullopt;
}

/// WebGPU tells neither how much memory a GPU has nor how many multiprocessors.
void estimate_size(Gpu& gpu, WGPUBackendType back_end) {
  if (gpu.kind == Gpu::Kind::Software) {
    gpu.memory_bytes = os::available_memory();
    gpu.target.workers = 1;
    return;
  }
  const std::optional<Gpu> known = find_beneath(gpu.name, back_end);
  if (known) gpu.target.workers = known->target.workers;
  if (gpu.kind == Gpu::Kind::Discrete) {
    gpu.memory_bytes = known ? known->memory_bytes : kAssumedCardBytes;
  } else {
    // Systems commonly let such a GPU have half of their memory.
    gpu.memory_bytes = os::available_memory() / 2;
  }
}

Gpu describe(const Api& api, WGPUAdapter adapter) {
  WGPUAdapterInfo info{};
  api.AdapterGetInfo(adapter, &info);
  const WGPUBackendType back_end = info.backendType;
  Gpu gpu{.name = text_of(info.device),
          .driver = fmt::format("{} {} through {}", text_of(info.vendor), text_of(info.description), name_of(back_end)),
          .kind = kind_of(info.adapterType),
          .target = target::webgpu_target(abilities_of(api, adapter))};
  api.AdapterInfoFreeMembers(info);
  estimate_size(gpu, back_end);
  return gpu;
}

}  // namespace

std::vector<Gpu> find_webgpu_gpus() { return find_webgpu_gpus(webgpu::load_api()); }

std::vector<Gpu> find_webgpu_gpus(const Api& api) {
  std::vector<Gpu> gpus;
  for (Owned<WGPUAdapter>& found : list_adapters(api)) {
    const auto adapter = std::make_shared<Owned<WGPUAdapter>>(std::move(found));
    const Gpu facts = describe(api, *adapter);
    gpus.emplace_back(facts).open = [=](const target::Target& target) {
      return webgpu::open_device(api, *adapter, facts, target);
    };
  }
  if (gpus.empty()) {
    fail(Fault::Environment,
         "wgpu-native finds no GPU. Install your GPU's Vulkan driver, such as Debian's mesa-vulkan-drivers, and "
         "libvulkan1.");
  }
  return gpus;
}

}  // namespace sfumato::devices
