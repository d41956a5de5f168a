// Whole pipelines, against diffusers' pictures.

#include "support/pictures.h"

#include <gtest/gtest.h>

#include "vulkan/driver.h"

namespace sfumato::test {
namespace {

void expect_picture(const std::string& name, const std::string& target, Precision precision, double least_decibels) {
  const double decibels = psnr_of(name, {.device = "vulkan", .target = target, .self_test = false}, precision);
  testing::Test::RecordProperty("decibels", std::to_string(decibels));
  EXPECT_GE(decibels, least_decibels);
}

TEST(Pictures, Sd1AtTheLeastLimits) {
  SFUMATO_NEEDS(vulkan_obstacle())
  expect_picture("sd1", "vulkan", Precision::Single, 50);
}

TEST(Pictures, Sd2) {
  SFUMATO_NEEDS(vulkan_obstacle())
  expect_picture("sd2-v", "", Precision::Single, 50);
}

TEST(Pictures, Sdxl) {
  SFUMATO_NEEDS(vulkan_obstacle())
  expect_picture("sdxl", "", Precision::Single, 50);
}

TEST(Pictures, InHalves) {
  SFUMATO_NEEDS(vulkan_obstacle())
  expect_picture("sd1", "vulkan:f16", Precision::Half, 35);
}

TEST(Pictures, WithMatrices) {
  SFUMATO_NEEDS(matrix_obstacle())
  expect_picture("sd1", "", Precision::Half, 35);
}

}  // namespace
}  // namespace sfumato::test
