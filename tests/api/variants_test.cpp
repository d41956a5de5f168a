// Whole pictures by models that differ from their family's plain one. tests/oracle/variants.py has diffusers draw them.

#include <gmock/gmock.h>

#include "seeded_model.h"
#include "support/pictures.h"
#include "support/seeded_files.h"
#include "support/temp_folder.h"

namespace sfumato::api {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Variants : public testing::Test {
 protected:
  static test::Picture picture(const std::string& name) { return test::Picture(name, "variants"); }

  std::string write(const std::string& name, const seeded::TensorFile& file) const {
    seeded::write(file, folder_ / name);
    return folder_ / name;
  }

  void expect_as_diffusers(const test::Picture& picture) {
    EXPECT_GE(picture.psnr({.message = [&](const Message& message) { said_.push_back(message.text); }}), 50);
  }

  test::TempFolder folder_;
  std::vector<std::string> said_;
};

TEST_F(Variants, PrunedUNets) {
  expect_as_diffusers(picture("ssd-1b"));
  expect_as_diffusers(picture("tiny-sd"));
}

TEST_F(Variants, ALatentConsistencyModelChoosesItsOwnSampling) {
  expect_as_diffusers(picture("lcm"));
  EXPECT_THAT(said_, Contains(HasSubstr("lcm preset")));
}

TEST_F(Variants, SoDoesLightningByItsName) {
  test::Picture lightning = picture("lightning");
  lightning.options.model = write("sdxl_lightning_2step.safetensors", seeded::single_file("small-sdxl"));
  expect_as_diffusers(lightning);
  EXPECT_THAT(said_, Contains(HasSubstr("lightning preset, from the model's name")));
}

TEST_F(Variants, MarkersOfVelocityAndZeroTerminalSnr) {
  seeded::TensorFile file = seeded::single_file("small-sdxl");
  for (const char* marker : {"v_pred", "ztsnr"}) test::add_zeros(file, marker, {0});
  test::Picture marked = picture("markers");
  marked.options.model = write("marked.safetensors", file);
  marked.request.guidance_rescale = 0;
  expect_as_diffusers(marked);
  marked.options.overrides.zero_terminal_snr = false;
  EXPECT_LT(marked.psnr(), 40);
}

TEST_F(Variants, PartsOfTwoModels) {
  const auto parts = seeded::folder_weights("small-sdxl", {.seed = 1});
  test::Picture mixed = picture("parts");
  mixed.options.overrides.unet = write("unet.safetensors", parts.at("unet/diffusion_pytorch_model.safetensors"));
  mixed.options.overrides.text_encoder_2 = write("clip_g.safetensors", parts.at("text_encoder_2/model.safetensors"));
  expect_as_diffusers(mixed);
}

}  // namespace
}  // namespace sfumato::api
