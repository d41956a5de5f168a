#pragma once

#include <gtest/gtest.h>

#include <string>

#include "devices/gpus.h"
#include "support/backends.h"

namespace sfumato::test {

/// Why wgpu-native has no GPU here, or nothing.
std::string webgpu_obstacle();
/// Only if there is no obstacle.
const devices::Gpu& first_adapter();
/// Opened as a preset, or as its own target.
Backend webgpu_backend(const std::string& preset = "");

/// Skips if there is an obstacle, or fails in CI.
class OnWebGpu : public testing::Test {
 protected:
  void SetUp() override;
};

}  // namespace sfumato::test
