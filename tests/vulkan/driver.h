#pragma once

#include <string>
#include <utility>

#include "devices/gpus.h"
#include "devices/vulkan/api.h"
#include "os/environment.h"

namespace sfumato::test {

/// The loader's first GPU, which tests.cmake makes a lavapipe. From here on, whatever the validation layers report
/// fails the test that is running.
devices::Gpu first_vulkan_gpu();

/// Why that GPU cannot be tested, or nothing.
std::string vulkan_obstacle();
/// Likewise for its cooperative matrices.
std::string matrix_obstacle();

/// Skips the test if there is an obstacle, or in CI fails it.
#define SFUMATO_NEEDS(obstacle)                                   \
  if (const std::string problem = (obstacle); !problem.empty()) { \
    ASSERT_NE(os::environment_variable("CI"), "true") << problem; \
    GTEST_SKIP() << problem;                                      \
  }

/// While it lives, the validation layers' reports come here and fail nothing.
struct ExpectedReports {
  ExpectedReports();
  ~ExpectedReports();
  std::string text;
};

/// While it lives, stands in for one of volk's instance functions. `real` is the driver's.
template <auto& function>
class Replaced {
 public:
  using Function = std::remove_reference_t<decltype(function)>;
  explicit Replaced(Function stand_in) { real = std::exchange(function, stand_in); }
  ~Replaced() { function = real; }
  Replaced(const Replaced&) = delete;

  static inline Function real = nullptr;
};

/// Likewise for a function of the devices that are opened while it lives.
template <typename Function>
class ReplacedOnDevice {
 public:
  ReplacedOnDevice(const char* name, Function stand_in) {
    name_ = name;
    stand_in_ = stand_in;
  }

  static inline Function real = nullptr;

 private:
  static PFN_vkVoidFunction find(VkDevice device, const char* name) {
    const PFN_vkVoidFunction found = Replaced<vkGetDeviceProcAddr>::real(device, name);
    if (name != name_) return found;
    real = reinterpret_cast<Function>(found);
    return reinterpret_cast<PFN_vkVoidFunction>(stand_in_);
  }

  static inline std::string name_;
  static inline Function stand_in_ = nullptr;
  Replaced<vkGetDeviceProcAddr> finder_{find};
};

}  // namespace sfumato::test
