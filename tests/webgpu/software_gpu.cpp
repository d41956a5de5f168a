#include "webgpu/software_gpu.h"

#include <cstdlib>

#include "base/error.h"
#include "os/environment.h"

namespace sfumato::test {

const devices::Gpu& software_gpu() {
  static const devices::Gpu gpu = [] {
#ifdef SFUMATO_LAVAPIPE
    setenv("VK_ICD_FILENAMES", SFUMATO_LAVAPIPE, /*overwrite=*/0);
#endif
    return devices::find_gpus(target::Architecture::WebGpu).front();
  }();
  return gpu;
}

std::string webgpu_obstacle() {
  try {
    software_gpu();
    return "";
  } catch (const Error& error) {
    return fmt::format("webgpu is unavailable: {}", error.what());
  }
}

Backend software_backend(const std::string& preset) {
  return compiled_backend(software_gpu().open(target::find_preset(preset).value_or(software_gpu().target)));
}

void OnWebGpu::SetUp() {
  if (const std::string obstacle = webgpu_obstacle(); !obstacle.empty()) {
    ASSERT_NE(os::environment_variable("CI"), "true") << obstacle;
    GTEST_SKIP() << obstacle;
  }
}

}  // namespace sfumato::test
