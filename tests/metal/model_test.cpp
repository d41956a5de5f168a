// Whole models on the stand-in Mac.

#include <gtest/gtest.h>

#include "codegen/msl.h"
#include "metal/test_mac.h"
#include "pipeline/ahead_of_time.h"
#include "support/pictures.h"
#include "support/seeded_files.h"

namespace sfumato::test {
namespace {

const api::DeviceOptions kWithoutSelfTest{.device = "metal", .self_test = false};

TEST(MetalPicture, Sd1AfterTheSelfTest) { EXPECT_GE(psnr_of("sd1", {.device = "metal"}, Precision::Single), 50); }
TEST(MetalPicture, SdxlInHalves) { EXPECT_GE(psnr_of("sdxl", kWithoutSelfTest, Precision::Half), 35); }

TEST(MetalPicture, Sd2OnADiscreteGpu) {
  mac::machine().gpus = {radeon()};
  EXPECT_GE(psnr_of("sd2-v", kWithoutSelfTest, Precision::Single), 50);
}

// The small models have none of the real widths.
TEST(Msl, FullSizeKernelsCompile) {
  SeededFiles files;
  files.add("model", seeded::single_file("sd15"));
  std::vector<std::string> sources;
  for (const kernel::Kernel& kernel :
       pipeline::every_kernel(checkpoint::open(files, "model", {}), target::find_preset("metal").value(),
                              {.precision = Precision::Half})) {
    sources.push_back(codegen::print_msl(kernel));
  }
  EXPECT_GT(sources.size(), 100);
  EXPECT_EQ(mac::diagnose(sources), "");
}

}  // namespace
}  // namespace sfumato::test
