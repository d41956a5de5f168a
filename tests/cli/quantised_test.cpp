// Quantised weights and 8-bit arithmetic, with the rest of the command line. demo_test.cpp has what they cost in
// quality.

#include <nlohmann/json.hpp>

#include "cli/user.h"
#include "image/png.h"
#include "os/file.h"
#include "os/processor.h"
#include "seeded_lora.h"
#include "support/psnr.h"

namespace sfumato::test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::Lt;

class Quantised : public User {
 protected:
  struct Drawing {
    std::vector<uint8_t> pixels;
    nlohmann::json report;
  };

  Drawing draw(const std::string& model_path, const Words& flags = {}) const {
    return drawing_by(generate(model_path) + Words{"-W", "40", "-H", "24"} + flags);
  }
  Drawing drawing_by(const Words& words) const {
    const Outcome outcome = succeed(words + Words{"--json"});
    return {image::read_png(*os::open_file(here / "out.png"), image::Pixels::Read).rgb,
            nlohmann::json::parse(outcome.out)};
  }

  /// Only this dialect quantises filters, and it holds only the UNet.
  Words stored_unet(const std::string& weights) const {
    succeed({"convert", "-m", model(), "--weights", weights, "--dialect", "comfyui", "-o", weights + ".gguf"});
    return {"--unet", weights + ".gguf"};
  }

  Words lora(const std::string& kind) const {
    seeded::write(seeded::lora("small-sd1", kind), here / (kind + ".safetensors"));
    return {"--lora", kind + ".safetensors"};
  }
};

TEST_F(Quantised, AFilesBlocksAreDecodedAsTheReaderDecodesThem) {
  for (const char* weights : {"q8", "q4"}) {
    const Words unet = stored_unet(weights);
    const Drawing widened = draw(model(), unet + Words{"--weights", "f32"});
    EXPECT_GE(psnr(draw(model(), unet).pixels, widened.pixels), 60) << weights;
    EXPECT_LT(psnr(draw(model()).pixels, widened.pixels), 60) << weights;
  }
}

TEST_F(Quantised, AnyKindOfLoraIsMergedBeforeWeightsAreRounded) {
  const Words q8{"--weights", "q8"};
  const Drawing plain = draw(model(), q8);
  for (const char* kind : {"kohya", "loha"}) {
    const Drawing adapted = draw(model(), q8 + lora(kind));
    EXPECT_EQ(adapted.report["kernels_compiled"], 0);
    EXPECT_GE(psnr(adapted.pixels, draw(model(), lora(kind)).pixels), 35) << kind;
    EXPECT_LT(psnr(adapted.pixels, plain.pixels), 30) << kind;
  }
}

TEST_F(Quantised, ALoraOnStoredBlocksIsABranchThatRoundsNothingAwayAndTakesAnyRank) {
  const Words unet = stored_unet("q4");
  const Words once = unet + lora("peft");
  // Nine times a rank of 4 is past the 32 that ranks are padded to.
  Words many = unet;
  for (int copy = 0; copy < 9; ++copy) many = many + Words{"--lora", "peft.safetensors:-0.1"};

  const Drawing adapted = draw(model(), once);
  EXPECT_GE(psnr(adapted.pixels, draw(model(), once + Words{"--weights", "f32"}).pixels), 55);
  EXPECT_LT(psnr(adapted.pixels, draw(model(), unet).pixels), 30);
  const Drawing wider = draw(model(), many);
  EXPECT_EQ(wider.report["kernels_compiled"], 0);
  EXPECT_GE(psnr(wider.pixels, draw(model(), many + Words{"--weights", "f32"}).pixels), 55);
}

TEST_F(Quantised, OtherAdaptersOnStoredBlocksAreRefusedByNameWithAFixThatWorks) {
  const Words unet = stored_unet("q8");
  for (const auto& [kind, method] :
       {std::pair("loha", "LoHa"), {"lokr", "LoKr"}, {"peft-dora", "DoRA"}, {"delta", "delta"}}) {
    const Outcome outcome = run(command(generate() + unet + lora(kind)));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(method), HasSubstr("stored quantised"), HasSubstr("--weights f16")));
  }
  draw(model(), unet + lora("loha") + Words{"--weights", "f16"});
}

TEST_F(Quantised, APackageHoldsBlocksAndTheKernelsForLoras) {
  const Drawing expected = draw(model(), {"--weights", "q4"});
  succeed({"build", "-m", model(), "--weights", "q4", "-o", "package"});
  EXPECT_LT(file_size(here / "package/weights.safetensors"), std::filesystem::file_size(model()) / 2);

  cache = elsewhere / "empty";
  const Drawing packaged = draw("package");
  EXPECT_EQ(packaged.report["kernels_compiled"], 0);
  EXPECT_TRUE(packaged.pixels == expected.pixels);
  for (const char* kind : {"kohya", "peft"}) {
    const Drawing adapted = draw("package", lora(kind));
    EXPECT_EQ(adapted.report["kernels_compiled"], 0) << kind;
    EXPECT_LT(psnr(adapted.pixels, expected.pixels), 30) << kind;
  }
}

TEST_F(Quantised, AnImageRepeatsWithItsWeights) {
  const Drawing first = draw(model(), {"--weights", "q4"});
  std::filesystem::rename(here / "out.png", here / "first.png");
  EXPECT_TRUE(drawing_by({"generate", "-m", model(), "--from", "first.png", "-o", "out.png"}).pixels == first.pixels);
}

TEST_F(Quantised, BytesAreMultipliedOnlyWhereTheTargetHasDotProducts) {
  if (os::x86_level() < 3) GTEST_SKIP() << "this processor lacks AVX2";
  const Words bytes{"--precision", "int8", "--target"};
  const Drawing usual = draw(model(), {"--target", "cpu:x86-64-v3"});
  const Drawing rounded = draw(model(), bytes + Words{"cpu:x86-64-v3"});
  EXPECT_EQ(rounded.report["precision"], "int8");
  EXPECT_THAT(psnr(rounded.pixels, usual.pixels), AllOf(Gt(30), Lt(70)));

  const Drawing without = draw(model(), bytes + Words{"cpu:x86-64"});
  EXPECT_EQ(without.report["precision"], "f32");
  EXPECT_THAT(without.report["warnings"].dump(), HasSubstr("cpu:x86-64 cannot multiply"));
}

}  // namespace
}  // namespace sfumato::test
