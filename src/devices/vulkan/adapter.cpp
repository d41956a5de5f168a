#include "devices/vulkan/adapter.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "devices/vulkan/memory_types.h"

namespace sfumato::devices::vulkan {
namespace {

constexpr Extension kDriverProperties{VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, VK_API_VERSION_1_2};
constexpr Extension kMaintenance4{VK_KHR_MAINTENANCE_4_EXTENSION_NAME, VK_API_VERSION_1_3};
constexpr Extension kNvidiaCores{VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME};
constexpr Extension kAmdCores{VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME};

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kNvidia = 0x10de;

/// Asks a device one thing at a time. What it does not know of stays zero.
class Questions {
 public:
  explicit Questions(const Adapter& adapter) : adapter_(adapter) {}

  template <typename Properties>
  Properties properties(Properties asked, const Extension& needed = kCore) const {
    VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &asked};
    if (adapter_.has(needed)) vkGetPhysicalDeviceProperties2(adapter_.handle, &head);
    return asked;
  }

  template <typename Features>
  Features features(Features asked, const Extension& needed = kCore) const {
    VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &asked};
    if (adapter_.has(needed)) vkGetPhysicalDeviceFeatures2(adapter_.handle, &head);
    return asked;
  }

 private:
  static constexpr Extension kCore{"", VK_API_VERSION_1_1};

  const Adapter& adapter_;
};

/// One that does not draw, if there is one, so that the desktop does not wait behind our batches.
std::optional<uint32_t> compute_family(VkPhysicalDevice handle) {
  const auto families = list(VkQueueFamilyProperties{}, vkGetPhysicalDeviceQueueFamilyProperties, handle);
  std::optional<uint32_t> chosen;
  for (uint32_t family = 0; family < families.size(); ++family) {
    const VkQueueFlags flags = families[family].queueFlags;
    if (!(flags & VK_QUEUE_COMPUTE_BIT)) continue;
    if (!(flags & VK_QUEUE_GRAPHICS_BIT)) return family;
    if (!chosen) chosen = family;
  }
  return chosen;
}

Gpu::Kind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return Gpu::Kind::Software;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? Gpu::Kind::Discrete : Gpu::Kind::Integrated;
}

std::string driver_of(const Questions& ask, uint32_t version) {
  const auto driver = ask.properties(
      VkPhysicalDeviceDriverProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES}, kDriverProperties);
  // Each vendor packs its version in its own way.
  if (driver.driverInfo[0] == '\0') return fmt::format("version {:#x}", version);
  return fmt::format("{} {} ({:#x})", driver.driverName, driver.driverInfo, version);
}

/// Batches are sized by this, so where it is unknown a low guess is the safe one.
int multiprocessors(const Questions& ask, Gpu::Kind kind) {
  const auto nvidia = ask.properties(
      VkPhysicalDeviceShaderSMBuiltinsPropertiesNV{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV},
      kNvidiaCores);
  const auto amd = ask.properties(
      VkPhysicalDeviceShaderCorePropertiesAMD{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD}, kAmdCores);
  const uint32_t amd_units = amd.shaderEngineCount * amd.shaderArraysPerEngineCount * amd.computeUnitsPerShaderArray;
  if (const uint32_t known = std::max(nvidia.shaderSMCount, amd_units)) return static_cast<int>(known);
  return kind == Gpu::Kind::Discrete ? 16 : kind == Gpu::Kind::Integrated ? 3 : 1;
}

/// Vulkan does not tell. Intel's threads have 128 only in the least subgroups, which are the ones that atoms use.
int registers_of(const Gpu& gpu, uint32_t vendor) {
  if (gpu.kind == Gpu::Kind::Software) return 32;
  return vendor == kNvidia || vendor == kAmd || !gpu.target.atoms.empty() ? 128 : 64;
}

/// Whether kernels can store f16, rounded to nearest.
bool stores_halves(const Questions& ask) {
  const auto arithmetic = ask.features(
      VkPhysicalDeviceShaderFloat16Int8Features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES},
      kFloat16);
  const auto storage =
      ask.features(VkPhysicalDevice16BitStorageFeatures{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES});
  const auto controls = ask.properties(
      VkPhysicalDeviceFloatControlsProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES},
      kFloatControls);
  return arithmetic.shaderFloat16 && storage.storageBuffer16BitAccess && controls.shaderRoundingModeRTEFloat16;
}

/// Fills in the adapter's sizes, and the target's `subgroup_size`.
void examine_subgroups(const Questions& ask, Adapter& adapter) {
  const auto basic =
      ask.properties(VkPhysicalDeviceSubgroupProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES});
  const auto sizes = ask.properties(
      VkPhysicalDeviceSubgroupSizeControlProperties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES},
      kSubgroupSizeControl);
  const auto control = ask.features(
      VkPhysicalDeviceSubgroupSizeControlFeatures{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES},
      kSubgroupSizeControl);
  target::Target& target = adapter.gpu.target;
  SubgroupSizes& subgroups = adapter.subgroups;
  if (control.subgroupSizeControl && control.computeFullSubgroups) {
    subgroups = {.least = sizes.minSubgroupSize,
                 .most = sizes.maxSubgroupSize,
                 .can_fill = true,
                 .can_choose = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0};
  } else {
    // Such a driver may run narrower subgroups than it reports, as Intel's do.
    subgroups = {.least = std::min(basic.subgroupSize, 4U), .most = basic.subgroupSize};
  }
  if (subgroups.can_choose) {
    const uint64_t most_threads = uint64_t{subgroups.least} * sizes.maxComputeWorkgroupSubgroups;
    target.max_threads =
        static_cast<int>(std::min<uint64_t>(target.max_threads, std::max<uint64_t>(most_threads, 128)));
  }
  const bool shuffles = (basic.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                        (basic.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT);
  target.subgroup_size = shuffles ? static_cast<int>(subgroups.least) : 1;
}

/// The largest matrix instruction that the templates can use. The least subgroup is the one that matrix units are
/// built for: 32 threads at NVIDIA and AMD, 8 or 16 at Intel.
std::vector<MatrixAtom> atoms_of(const Questions& ask, const Adapter& adapter) {
  const SubgroupSizes& subgroups = adapter.subgroups;
  const bool size_is_sure = subgroups.can_fill && (subgroups.can_choose || subgroups.least == subgroups.most);
  const auto model = ask.features(
      VkPhysicalDeviceVulkanMemoryModelFeatures{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES},
      kMemoryModel);
  const auto list_shapes = reinterpret_cast<matrix::ListShapes>(vkGetInstanceProcAddr(instance(), matrix::kListShapes));
  if (!ask.features(matrix::Features{}, kMatrices).cooperativeMatrix || !list_shapes || !model.vulkanMemoryModel ||
      !size_is_sure || !adapter.gpu.target.stores_halves) {
    return {};
  }
  std::vector<MatrixAtom> best;
  for (const matrix::Shape& shape : list(matrix::Shape{}, list_shapes, adapter.handle)) {
    using enum matrix::Component;
    const bool has_our_types = std::tuple(shape.AType, shape.BType, shape.CType, shape.ResultType) ==
                               std::tuple(Float16, Float16, Float32, Float32);
    if (!has_our_types || shape.scope != matrix::kSubgroupScope || shape.saturatingAccumulation) continue;
    const bool has_our_shape = (shape.NSize == 8 || shape.NSize == 16) && shape.MSize * 4 % subgroups.least == 0;
    const MatrixAtom atom{.rows = static_cast<int>(shape.MSize),
                          .columns = static_cast<int>(shape.NSize),
                          .depth = static_cast<int>(shape.KSize),
                          .threads = static_cast<int>(subgroups.least)};
    const auto is_8_or_16 = [](int side) { return side == 8 || side == 16; };
    if (has_our_shape && is_8_or_16(atom.rows) && is_8_or_16(atom.depth) && (best.empty() || atom > best[0]))
      best = {atom};
  }
  return best;
}

target::Target target_within(const Questions& ask, const VkPhysicalDeviceProperties& properties, Gpu::Kind kind) {
  const VkPhysicalDeviceLimits& limits = properties.limits;
  const auto allocations = ask.properties(
      VkPhysicalDeviceMaintenance3Properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES});
  const auto buffers =
      ask.properties(VkPhysicalDeviceMaintenance4Properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES},
                     kMaintenance4);
  constexpr uint64_t kMostIndexed = uint64_t{1} << 31;  // So that an index into any tensor fits 32 bits.

  target::Target target = target::find_preset("vulkan").value();
  target.name = "vulkan:native";
  target.workers = multiprocessors(ask, kind);
  target.max_threads =
      static_cast<int>(std::min({limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0], 1024U}));
  target.shared_bytes = limits.maxComputeSharedMemorySize;
  target.stores_halves = stores_halves(ask);
  target.max_bindings =
      static_cast<int>(std::min({limits.maxPerStageDescriptorStorageBuffers, limits.maxPerStageResources,
                                 limits.maxDescriptorSetStorageBuffers, 31U}));
  const uint64_t most =
      std::min<uint64_t>({limits.maxStorageBufferRange, allocations.maxMemoryAllocationSize, kMostIndexed,
                          buffers.maxBufferSize > 0 ? buffers.maxBufferSize : kMostIndexed});
  target.max_buffer_bytes = most - most % target.buffer_alignment;
  return target;
}

}  // namespace

std::optional<Adapter> Adapter::examine(VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(handle, &properties);
  const std::optional<uint32_t> family = compute_family(handle);
  if (properties.apiVersion < VK_API_VERSION_1_1 || !family) return std::nullopt;

  Adapter adapter{.handle = handle,
                  .version = std::min(properties.apiVersion, kApiVersion),
                  .extensions = list(VkExtensionProperties{}, vkEnumerateDeviceExtensionProperties, handle, nullptr),
                  .queue_family = *family};
  vkGetPhysicalDeviceMemoryProperties(handle, &adapter.memory);
  const Questions ask(adapter);
  Gpu& gpu = adapter.gpu;
  gpu.name = properties.deviceName;
  gpu.driver = driver_of(ask, properties.driverVersion);
  gpu.kind = kind_of(properties.deviceType);
  const uint32_t type = choose_memory_type(adapter, Purpose::Tensors, UINT32_MAX);
  gpu.memory_bytes = adapter.memory.memoryHeaps[adapter.memory.memoryTypes[type].heapIndex].size;
  gpu.target = target_within(ask, properties, gpu.kind);
  examine_subgroups(ask, adapter);
  gpu.target.atoms = atoms_of(ask, adapter);
  gpu.target.registers = registers_of(gpu, properties.vendorID);
  return adapter;
}

bool Adapter::has(const Extension& extension) const {
  return version >= extension.core_version || has_extension(extensions, extension.name);
}

}  // namespace sfumato::devices::vulkan
