// Image to image, inpainting, ControlNet, two passes and the refiner, on small seeded models.

#include <gmock/gmock.h>

#include <array>
#include <limits>
#include <tuple>

#include "pipeline/generation.h"
#include "seeded_lora.h"
#include "support/fails.h"
#include "support/psnr.h"
#include "support/redrawings.h"

namespace sfumato::pipeline {
namespace {

using test::Drawn;
using test::oracle_image;
using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

test::Studio& studio() {
  static test::Studio shared(test::native_backend());
  return shared;
}

Request request_of(const std::string& name) { return test::redrawings().at(name).request; }
Drawn draw(const Request& request, const std::string& model = "small-sd1") {
  return test::draw(studio().model(model), request);
}

/// A request as far as it gets without a device.
struct Settled {
  explicit Settled(const Request& request, const std::string& model = "small-sd1") {
    Generation generation(studio().model(model), request);
    settings = generation.settings();
    for (const Message& message : generation.take_messages()) said.push_back(message.text);
  }
  std::array<int64_t, 4> sizes() const {
    return {settings.width, settings.height, settings.final_width, settings.final_height};
  }

  Settings settings;
  std::vector<std::string> said;
};

void expect_refusal(const Request& request, const std::string& words, const std::string& model = "small-sd1") {
  EXPECT_THAT([&] { return Settled(request, model); }, test::Fails(Fault::Input, words));
}

raster::Image grey(int64_t width, int64_t height, uint8_t value = 128) {
  return raster::Image::filled(width, height, raster::kGrey, value);
}

/// White within `area`.
raster::Image mask_of(int64_t width, int64_t height, const raster::Rect& area) {
  raster::Image mask = grey(width, height, 0);
  paste(mask, grey(area.width, area.height, 255), area.x, area.y);
  return mask;
}

std::optional<raster::Rect> bounds_of_change(const Image& image, const raster::Image& photo) {
  raster::Image changed = grey(photo.width, photo.height, 0);
  for (size_t at = 0; at < photo.bytes.size(); ++at) changed.bytes[at / 3] |= image.rgb.at(at) != photo.bytes[at];
  return bounds_of(changed);
}

TEST(Diffusers, DrawsTheSamePictures) {
  ASSERT_EQ(test::redrawings().size(), 22);
  for (const auto& [name, redrawing] : test::redrawings()) {
    const double decibels = studio().psnr(name);
    RecordProperty(name, std::to_string(decibels));
    EXPECT_GE(decibels, 50) << name;
  }
}

TEST(Batches, GiveEachSeedItsOwnPictureThroughEveryPass) {
  for (const char* name : {"masked", "controlled-inpainter", "hires-esrgan", "hires-latent", "rescaled"}) {
    auto [model, request] = test::redrawings().at(name);
    request.seed -= 1;
    request.count = 3;
    request.batch_size = 2;
    const std::vector<Image> images = draw(request, model).images;
    EXPECT_GE(test::psnr(images.at(1).rgb, oracle_image(name).bytes), 50) << name;
    request.seed += 2;
    request.count = request.batch_size = 1;
    EXPECT_TRUE(draw(request, model).rgb() == images.at(2).rgb) << name;
  }
}

TEST(Sizes, KeepTheImagesShape) {
  EXPECT_THAT(Settled({.init_image = grey(75, 50)}).sizes(), ElementsAre(75, 50, 75, 50));
  EXPECT_THAT(Settled({.height = 20, .init_image = grey(75, 50)}).sizes(), ElementsAre(30, 20, 30, 20));
  EXPECT_THAT(Settled({.controls = {{"small-sd1-controlnet", grey(40, 90)}}}).sizes(), ElementsAre(40, 90, 40, 90));

  const Settled large({.init_image = grey(400, 100)});
  EXPECT_THAT(large.sizes(), ElementsAre(128, 32, 128, 32));
  EXPECT_THAT(large.said, ElementsAre(HasSubstr("--init-image is 400x100, far above this model's own size")));
  EXPECT_THAT(Settled({.width = 64, .height = 64, .init_image = grey(75, 50)}).said,
              ElementsAre(HasSubstr("is stretched to the shape of 64x64")));
  expect_refusal({.width = 4000, .init_image = grey(1, 50)}, "would give 4000x200000");
}

TEST(Sizes, FarAboveTheModelsSuggestTwoPasses) {
  EXPECT_THAT(Settled({.width = 96, .height = 96}).said, IsEmpty());
  EXPECT_THAT(Settled({.width = 256, .height = 64}).said,
              ElementsAre(HasSubstr("--width 128 --height 32 --hires-width 256 --hires-height 64")));

  const Settled doubled({.width = 50, .height = 30, .hires = Hires{}});
  EXPECT_THAT(doubled.sizes(), ElementsAre(50, 30, 100, 60));
  EXPECT_EQ(doubled.settings.hires->sampling.steps, 28);
  EXPECT_EQ(doubled.settings.hires->sampling.steps_run(), 20);
  EXPECT_THAT(Settled({.width = 50, .height = 30, .hires = Hires{.height = 45}}).sizes(), ElementsAre(50, 30, 75, 45));
  EXPECT_EQ(Settled({.hires = Hires{.strength = 0.001}}).settings.hires->sampling.steps_run(), 1);
  expect_refusal({.width = 4100, .hires = Hires{}}, "would give 8200x128");
  EXPECT_THAT(draw({.width = 21, .height = 10, .steps = 1, .hires = Hires{.scale = 1.5}}).images,
              ElementsAre(FieldsAre(0, 0, 32, 15, testing::SizeIs(32 * 15 * 3), false, 0)));
}

TEST(Strength, ThatRoundsToNoStepNamesTheLeast) {
  expect_refusal({.init_image = grey(8, 8), .strength = 0.04},
                 "--strength 0.04 of 20 steps rounds to no step at all, so nothing would be drawn. Raise --strength to "
                 "0.05, or raise --steps.");
  EXPECT_EQ(Settled({.init_image = grey(8, 8), .strength = 0.05}).settings.sampling.steps_run(), 1);
  expect_refusal({.steps = 3, .refiner = Refiner{.path = "small-sdxl-refiner", .strength = 0.3}},
                 "Raise --refiner-strength to 0.334", "small-sdxl");
  expect_refusal({.hires = Hires{.strength = 0}}, "--hires-strength 0 leaves the second pass no step");
  expect_refusal({.init_image = grey(8, 8), .strength = std::numeric_limits<double>::quiet_NaN()}, "--strength nan");
  EXPECT_THAT(Settled({.strength = 0.5}).said, ElementsAre("--strength has no effect without --init-image."));
}

TEST(Mask, ChangesNoPixelOutsideItAtThePhotosFullSize) {
  const raster::Image photo = resize(oracle_image("photo"), 402, 334, raster::Filter::Bicubic);
  for (const char* model : {"small-sd1", "small-sd1-inpaint"}) {
    for (const bool only_masked : {false, true}) {
      // Half the photo's size, and with the speckle of a JPEG.
      Mask mask{.image = mask_of(201, 167, {50, 40, 70, 90}), .only_masked = only_masked};
      *mask.image.at(3, 3) = 20;
      const Drawn drawn = draw({.steps = 2, .init_image = photo, .mask = mask}, model);
      EXPECT_THAT(drawn.said, Contains("--mask is 201x167, so it is scaled to the init image's 402x334."));
      EXPECT_EQ(drawn.images[0].width, 402);
      EXPECT_EQ(bounds_of_change(drawn.images[0], photo), (raster::Rect{100, 80, 140, 180})) << model;
    }
  }
}

TEST(Mask, HasTheSameSurroundingsAtTheSizeThatIsRecorded) {
  // The photo is too low for them to be square.
  Request request{.init_image = grey(400, 200),
                  .mask = Mask{.image = mask_of(400, 200, {80, 80, 250, 40}), .only_masked = true}};
  const Settings first = Settled(request).settings;
  request.width = first.width;
  request.height = first.height;
  EXPECT_EQ(Settled(request).settings.region, first.region);
}

TEST(Mask, ThatCannotWorkIsRefused) {
  const raster::Image photo = oracle_image("photo");
  expect_refusal({.mask = Mask{grey(8, 8)}}, "Give one with --init-image");
  expect_refusal({.init_image = photo, .mask = Mask{grey(40, 48)}}, "--mask is 40x48 and --init-image is 48x40");
  expect_refusal({.init_image = photo, .mask = Mask{grey(48, 40, 0)}}, "nothing to repaint: it is all black");
  expect_refusal({.init_image = photo, .mask = Mask{grey(48, 40, 255), true}}, "all white, and --invert-mask");
  expect_refusal({.init_image = photo, .mask = Mask{mask_of(48, 40, {2, 2, 3, 30})}}, "too thin");
  expect_refusal({.init_image = photo, .mask = Mask{grey(48, 40)}, .hires = Hires{}}, "cannot go with upscaling");
  expect_refusal({.init_image = raster::Image{48, 40, 3, {1, 2, 3}}}, "--init-image has 3 bytes for 48x40 pixels");
}

TEST(Mask, HoldsThroughAHandOver) {
  Request request = request_of("masked");
  request.refiner = {.path = "small-sd1", .switch_at = 0.6};
  EXPECT_GE(test::psnr(draw(request).rgb(), oracle_image("masked").bytes), 50);
}

TEST(ControlNet, ThatActsOnNoStepChangesNothingAndIsReported) {
  Request request = request_of("controlled");
  request.controls[0].start = 0.3;
  request.controls[0].end = 0.6;
  const Drawn idle = draw(request);
  EXPECT_THAT(idle.said, ElementsAre(HasSubstr("--controlnet small-sd1-controlnet acts on no step")));
  request.controls.clear();
  request.width = 48;
  request.height = 40;
  EXPECT_GE(test::psnr(idle.rgb(), draw(request).rgb()), 50);

  expect_refusal({.controls = {{"small-sd1-controlnet", grey(8, 8), 1, 0.6, 0.3}}}, "is after --control-end");
  expect_refusal({.controls = std::vector<Control>(9)}, "at most 8");
  expect_refusal({.controls = {{"small-sdxl-controlnet", grey(8, 8)}}}, "small-sdxl-controlnet");
}

TEST(ControlNet, StaysLoadedUntilItsFileChanges) {
  const auto loads = [](const Request& request) {
    Generation generation(studio().model("small-sd1"), request);
    bool loaded = false;
    while (!generation.advance()) loaded |= generation.progress().phase == Phase::Load;
    return loaded;
  };
  Request request{.steps = 1, .controls = {{"changing", grey(8, 8)}}};
  studio().files.add("changing", seeded::single_file("small-sd1-controlnet"));
  EXPECT_TRUE(loads(request));
  loads({.width = 8, .height = 8, .steps = 1});
  EXPECT_FALSE(loads(request));
  studio().files.add("changing", seeded::single_file("small-sd1-controlnet", {.seed = 1}));
  EXPECT_TRUE(loads(request));
}

TEST(Guidance, OfPromptsThatRunApartIsThatOfOneRun) {
  Request request = request_of("controlled-twice");
  request.guidance_rescale = 0.7;
  const Drawn at_once = draw(request);
  request.prompt += " :0.25 AND " + request.prompt + " :0.75";
  EXPECT_GE(test::psnr(draw(request).rgb(), at_once.rgb()), 50);

  // Each chunk is encoded alone, so copies of one are a longer context that means the same.
  const auto copies = [](const std::string& text, int count) {
    std::string all = text;
    while (--count > 0) all += " BREAK " + text;
    return all;
  };
  request.prompt = "a fox";
  request.negative_prompt = "fog";
  const Drawn short_ones = draw(request);
  for (const auto& [positive, negative] : {std::pair(2, 3), std::pair(5, 3)}) {
    request.prompt = copies("a fox", positive);
    request.negative_prompt = copies("fog", negative);
    EXPECT_GE(test::psnr(draw(request).rgb(), short_ones.rgb()), 50) << positive;
  }
}

TEST(Refiner, TakesAllTheStepsOrNone) {
  Request request = request_of("refiner-alone");
  request.refiner = {.path = "small-sdxl-refiner", .switch_at = 0.2};
  EXPECT_GE(test::psnr(draw(request, "small-sdxl").rgb(), oracle_image("refiner-alone").bytes), 50);
  request.refiner->switch_at = 1;
  EXPECT_THAT(Settled(request, "small-sdxl").said, ElementsAre(HasSubstr("--refiner has no effect")));

  expect_refusal(request, "--refiner small-sdxl-refiner is an sdxl-refiner model, which works on other latents");
  request.refiner->strength = 0.3;
  expect_refusal(request, "Give only one of them", "small-sdxl");
  EXPECT_THAT(Settled({}, "small-sdxl-refiner").said, ElementsAre(HasSubstr("this is a refiner")));
}

TEST(Presets, FollowALorasName) {
  const auto settled = [](const std::string& name, double scale) {
    seeded::TensorFile file;
    const std::string layer = "lora_unet_mid_block_attentions_0_proj_in";
    test::add_zeros(file, layer + ".lora_down.weight", {2, 96});
    test::add_zeros(file, layer + ".lora_up.weight", {96, 2});
    studio().files.add(name, file);
    const Settings settings = Settled({.loras = {{name, scale}}}).settings;
    return std::tuple(settings.sampling.sampler, settings.sampling.steps, settings.guidance);
  };
  EXPECT_THAT(settled("lcm-lora-sdv1-5.safetensors", 1), FieldsAre(Sampler::Lcm, 4, 1));
  EXPECT_THAT(settled("lightning_8step_lora.safetensors", 1), FieldsAre(Sampler::Euler, 8, 1));
  EXPECT_THAT(settled("lcm-lora-sdv1-5.safetensors", 0.2), FieldsAre(Sampler::DpmPlusPlus2M, 20, 7));
  EXPECT_THAT(settled("lightning-storm.safetensors", 1), FieldsAre(Sampler::DpmPlusPlus2M, 20, 7));
}

TEST(Embeddings, ThatOnlyTheFirstPassCallsAreNotCalledIdle) {
  seeded::TensorFile file;
  test::add_zeros(file, "emb_params", {1, studio().model("small-sd1").checkpoint.spec.text_encoders[0].width});
  studio().files.add("toy.safetensors", file);
  Request request{.prompt = "[toy:fox:0.5]", .embeddings = {"toy.safetensors"}, .hires = Hires{}};
  EXPECT_THAT(Settled(request).said, IsEmpty());
  request.prompt = "fox";
  EXPECT_THAT(Settled(request).said, ElementsAre(HasSubstr("toy.safetensors has no effect")));
}

TEST(Previews, EndWithThePictureAndChangeNothing) {
  Request request = request_of("rescaled");
  request.tiny_vae = "small-taesd";
  const Drawn unwatched = draw(request);
  request.preview_interval = 2;
  const Drawn watched = draw(request);
  EXPECT_TRUE(watched.rgb() == unwatched.rgb());
  ASSERT_THAT(watched.previews, ElementsAre(testing::Field(&Image::step, 2), testing::Field(&Image::step, 4)));
  EXPECT_LT(test::psnr(watched.previews[0].rgb, watched.rgb()), 50);
  EXPECT_GE(test::psnr(watched.previews[1].rgb, watched.rgb()), 50);
  expect_refusal({.preview_interval = 1}, "Name one with --preview-vae");
}

TEST(Previews, ThatAreRoughNeedNoTinyVaeAndChangeNothing) {
  Request request{.width = 40, .height = 24, .steps = 2, .count = 2, .batch_size = 2};
  const Drawn unwatched = draw(request);
  request.preview_interval = 2;
  request.rough_previews = true;
  const Drawn watched = draw(request);
  EXPECT_TRUE(watched.rgb() == unwatched.rgb());
  ASSERT_EQ(watched.previews.size(), 2);
  EXPECT_EQ(watched.previews[1].index, 1);
  EXPECT_EQ(watched.previews[1].width, 5);
  EXPECT_EQ(watched.previews[1].height, 3);
  EXPECT_NE(watched.previews[0].rgb, watched.previews[1].rgb);
}

TEST(Model, ThatWasMovedWithItsWeightsStillTakesLoras) {
  studio().files.add("lora", seeded::lora("small-sd1", "kohya"));
  Request request{.width = 8, .height = 8, .steps = 1};
  Model first(studio().model("small-sd1").host, studio().model("small-sd1").checkpoint);
  const Drawn plain = test::draw(first, request);
  Model second = std::move(first);
  request.loras = {{"lora"}};
  EXPECT_FALSE(test::draw(second, request).rgb() == plain.rgb());
}

TEST(Generation, CancelledAnywhereLeavesTheModelWhole) {
  Request request = request_of("hires-esrgan");
  request.controls = {{"small-sd1-controlnet", oracle_image("photo")}};
  Model& model = studio().model("small-sd1");
  const Drawn expected = draw(request);
  for (const Phase phase : {Phase::Load, Phase::Sample, Phase::Upscale}) {
    model.weights = {};
    Generation generation(model, request);
    while (generation.progress().phase != phase) ASSERT_FALSE(generation.advance());
    generation.advance();
  }
  EXPECT_TRUE(draw(request).rgb() == expected.rgb());
}

}  // namespace
}  // namespace sfumato::pipeline
