#include "webgpu/adapter.h"

#include "base/error.h"
#include "os/environment.h"

namespace sfumato::test {

const devices::Gpu& first_adapter() {
  static const devices::Gpu gpu = devices::find_gpus(target::Architecture::WebGpu).front();
  return gpu;
}

std::string webgpu_obstacle() {
  try {
    first_adapter();
    return "";
  } catch (const Error& error) {
    return fmt::format("webgpu is unavailable: {}", error.what());
  }
}

Backend webgpu_backend(const std::string& preset) {
  return compiled_backend(first_adapter().open(target::find_preset(preset).value_or(first_adapter().target)));
}

void OnWebGpu::SetUp() {
  if (const std::string obstacle = webgpu_obstacle(); !obstacle.empty()) {
    ASSERT_NE(os::environment_variable("CI"), "true") << obstacle;
    GTEST_SKIP() << obstacle;
  }
}

}  // namespace sfumato::test
