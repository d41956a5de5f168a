#include "devices/vulkan/api.h"

#include <algorithm>

#include "base/error.h"
#include "os/library.h"

namespace sfumato::devices::vulkan {
namespace {

void load_loader() {
  std::string problem;
  const auto loader =
      os::Library::open_first({"libvulkan.so.1", "libvulkan.1.dylib", "libMoltenVK.dylib", "vulkan-1.dll"}, problem);
  PFN_vkGetInstanceProcAddr find = nullptr;
  if (!loader || !loader->bind("vkGetInstanceProcAddr", find)) {
    fail(Fault::Environment, "Vulkan's loader {}. Install it (libvulkan1 on Debian) and your GPU's Vulkan driver.",
         problem.empty() ? "is not installed" : "did not load: " + problem);
  }
  volkInitializeCustom(find);
  if (volkGetInstanceVersion() < VK_API_VERSION_1_1) {
    fail(Fault::Environment, "Vulkan's loader is older than version 1.1. Update it.");
  }
}

VkInstance create_instance() {
  load_loader();
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "sfumato", .apiVersion = kApiVersion};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};

  const auto offered = list(VkExtensionProperties{}, vkEnumerateInstanceExtensionProperties, nullptr);
  std::vector<const char*> extensions;
  // Without this, the loader hides drivers that translate to another API, such as MoltenVK.
  if (has_extension(offered, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  // So that a program can listen to the validation layers.
  if (has_extension(offered, VK_EXT_DEBUG_UTILS_EXTENSION_NAME))
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance created = VK_NULL_HANDLE;
  if (const VkResult result = vkCreateInstance(&info, nullptr, &created); result != VK_SUCCESS) {
    fail(Fault::Environment, "{}", explain(result));
  }
  volkLoadInstanceOnly(created);
  return created;
}

}  // namespace

VkInstance instance() {
  // Never destroyed: at exit, a driver's own handlers may have run before ours.
  static VkInstance the_instance = create_instance();
  return the_instance;
}

std::string_view explain(VkResult result) {
  switch (result) {
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no Vulkan driver is installed. Install your GPU's (on Debian, mesa-vulkan-drivers for AMD and Intel, or "
             "nvidia-vulkan-icd).";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the GPU is out of memory. Close other programs that use it, or give a lower --max-memory.";
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED: return "the machine is out of memory. Close other programs.";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost, as when its driver resets it. Run this again, and if that fails too, update the "
             "driver or use --device cpu.";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a Vulkan layer is missing. Check the VK_ variables in the environment.";
    default: return "the Vulkan driver failed. Update it, or use --device cpu.";
  }
}

bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions, [&](const auto& extension) { return extension.extensionName == name; });
}

}  // namespace sfumato::devices::vulkan
