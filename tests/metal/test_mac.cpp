#include "metal/test_mac.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace sfumato::test {
namespace {

constexpr const char* kVariable = "SFUMATO_METAL_LIBRARY";

class MacForEachTest final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    setenv(kVariable, SFUMATO_METAL_DRIVER, 1);
    mac::machine() = {};
    mac::counts() = {};
    objects_ = mac::live_objects();
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    EXPECT_EQ(mac::take_faults(), std::vector<std::string>());
    EXPECT_EQ(mac::live_objects(), objects_);
  }

  int64_t objects_ = 0;
};

[[maybe_unused]] const bool kListening = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new MacForEachTest);
  return true;
}();

}  // namespace

std::unique_ptr<runtime::Device> open_metal(const mac::GpuModel& model) {
  mac::machine().gpus = {model};
  const devices::Gpu gpu = metal_gpus().front();
  return gpu.open(gpu.target);
}

void use_system_metal() { unsetenv(kVariable); }

}  // namespace sfumato::test
