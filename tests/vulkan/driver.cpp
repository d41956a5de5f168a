#include "vulkan/driver.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "toolchain/translator.h"

namespace sfumato::test {
namespace {

ExpectedReports* expected_reports = nullptr;

VkBool32 on_report(VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
                   const VkDebugUtilsMessengerCallbackDataEXT* report, void*) {
  if (expected_reports) {
    expected_reports->text += report->pMessage;
  } else {
    ADD_FAILURE() << report->pMessage;
  }
  return VK_FALSE;
}

VkDebugUtilsMessengerEXT listen() {
  VkInstance instance = devices::vulkan::instance();
  const VkDebugUtilsMessengerCreateInfoEXT info{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                                                                   VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                .pfnUserCallback = on_report};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  EXPECT_EQ(vkCreateDebugUtilsMessengerEXT(instance, &info, nullptr, &messenger), VK_SUCCESS);
  return messenger;
}

}  // namespace

devices::Gpu first_vulkan_gpu() {
  [[maybe_unused]] static VkDebugUtilsMessengerEXT messenger = listen();
  return devices::find_gpus(target::Architecture::Vulkan).front();
}

std::string vulkan_obstacle() {
  try {
    first_vulkan_gpu();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string matrix_obstacle() {
  if (std::string obstacle = vulkan_obstacle(); !obstacle.empty()) return obstacle;
  const bool has_matrices = !toolchain::compilable(first_vulkan_gpu().target).atoms.empty();
  return has_matrices ? "" : "cooperative matrices need the lavapipe and glslang of `scripts/setup.sh gpu`";
}

ExpectedReports::ExpectedReports() { expected_reports = this; }
ExpectedReports::~ExpectedReports() { expected_reports = nullptr; }

}  // namespace sfumato::test

// The validation layers leak, and so does the LLVM inside conda-forge's lavapipe.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:libVkLayer_khronos_validation\nleak:createIntelJITEventListener\n";
}
