// Whole pipelines, against diffusers' pictures.

#include "support/pictures.h"

#include <gtest/gtest.h>

#include "support/redrawings.h"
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

void expect_redrawings(const std::vector<std::string>& names, const char* preset, Precision precision,
                       double least_decibels) {
  Studio studio(compiled_backend(first_vulkan_gpu().open(target::find_preset(preset).value())), precision);
  for (const std::string& name : names) {
    const double decibels = studio.psnr(name);
    testing::Test::RecordProperty(name, std::to_string(decibels));
    EXPECT_GE(decibels, least_decibels) << name;
  }
}

TEST(Pictures, Redrawn) {
  SFUMATO_NEEDS(vulkan_obstacle())
  expect_redrawings({"masked", "inpainter", "controlled-twice", "rescaled", "hires-esrgan"}, "vulkan",
                    Precision::Single, 50);
}

TEST(Pictures, RedrawnInHalves) {
  SFUMATO_NEEDS(vulkan_obstacle())
  expect_redrawings({"inpainter", "controlled"}, "vulkan:f16", Precision::Half, 35);
}

TEST(Pictures, WithMatrices) {
  SFUMATO_NEEDS(matrix_obstacle())
  expect_picture("sd1", "", Precision::Half, 35);
}

}  // namespace
}  // namespace sfumato::test
