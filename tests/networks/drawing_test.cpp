// TAESD, ESRGAN and the safety checker, compiled and run. The references are from tests/oracle/small_networks.py.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "pipeline/safety.h"
#include "pipeline/upscaling.h"
#include "raster/resize.h"
#include "support/psnr.h"
#include "support/redrawings.h"
#include "support/references.h"

namespace sfumato::pipeline {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;

const test::References& references() {
  static const test::References all("networks");
  return all;
}

/// small-sd1 as folders, each with something more.
test::Studio& studio() {
  static test::Studio shared(test::native_backend());
  if (shared.files.kind("tiny") != checkpoint::Files::Kind::Missing) return shared;
  for (const char* name : {"tiny", "lenient", "strict", "bereft"}) shared.files.add_folder(name, "small-sd1");
  shared.files.add_folder("tiny/vae", "small-taesd");
  shared.files.add_folder("lenient", "small-safety-checker");
  shared.files.add_folder("strict", "small-safety-checker-strict");
  shared.files.set("bereft/model_index.json", "safety_checker", R"(["stable_diffusion", "SafetyChecker"])");
  return shared;
}

Request small_request() {
  return {.prompt = "a lighthouse at dusk",
          .width = 40,
          .height = 32,
          .steps = 2,
          .sampler = Sampler::Euler,
          .schedule = Schedule::Trailing,
          .seed = 42};
}

/// Runs `work` with a runner of the graph.
void run_with(Model& model, Component component, graph::Graph graph, const std::function<Task(Runner&)>& work) {
  Stage stage{component, compiler::compile(std::move(graph), model.host.device.target())};
  stage.binaries = model.host.toolchain.build(stage.compilation.kernels);
  model.weights[component] =
      std::make_unique<weights::Store>(model.host.device, model.tensors_of(component), model.host.workers);
  model.weights[component]->request(stage.program().weights);
  while (!model.weights[component]->advance()) continue;
  Runner runner(model, stage, Observe());
  for (Task task = work(runner); !task.advance();) continue;
}

raster::Image enlarged(const raster::Image& picture, const std::string& network, int64_t longest_side = 256) {
  studio().files.add(network, seeded::single_file(network));
  const checkpoint::Upscaler upscaler = checkpoint::open_upscaler(studio().files, network);
  const Shape tile = upscaler_tile(upscaler.spec, picture.width, picture.height, longest_side);
  Model& model = studio().model("small-sd1");
  model.attach(kUpscaler, upscaler.tensors);
  raster::Image result;
  run_with(model, kUpscaler, upscaler_graph(upscaler, tile),
           [&](Runner& runner) { return upscale(model, runner, upscaler.spec, tile, picture, result, [](double) {}); });
  return result;
}

TEST(TinyVae, DrawsWhatDiffusersDoes) {
  const raster::Image expected = references().image("taesd.picture");
  Request request = small_request();
  EXPECT_GE(test::psnr(test::draw(studio().model("tiny"), request).rgb(), expected.bytes), 50);
  request.tiny_vae = "small-taesd";
  EXPECT_GE(test::psnr(test::draw(studio().model("small-sd1"), request).rgb(), expected.bytes), 50);
}

TEST(Upscaler, GivesWhatSpandrelDoes) {
  for (const std::string kind : {"x1", "x2", "x4", "plain-x1", "plain-x2"}) {
    const raster::Image expected = references().image("esrgan." + kind);
    const raster::Image actual = enlarged(references().image("esrgan.picture"), "small-esrgan-" + kind);
    ASSERT_EQ(std::pair(actual.width, actual.height), std::pair(expected.width, expected.height)) << kind;
    EXPECT_GE(test::psnr(actual.bytes, expected.bytes), 60) << kind;
  }
}

TEST(Upscaler, TilesLeaveNoSeam) {
  const raster::Image picture = resize(references().image("esrgan.picture"), 201, 131, raster::Filter::Bicubic);
  EXPECT_GE(test::psnr(enlarged(picture, "small-esrgan-x2", 64).bytes, enlarged(picture, "small-esrgan-x2").bytes), 60);
}

TEST(Upscaler, ATileIsNoLargerThanItNeedBe) {
  const checkpoint::UpscalerSpec x4{.doublings = 2};
  EXPECT_EQ(upscaler_tile(x4, 256, 7), (Shape{1, 7, 256, 3}));
  EXPECT_EQ(upscaler_tile(x4, 512, 257), (Shape{1, 145, 192, 3}));
  EXPECT_EQ(upscaler_tile(x4, 8192, 8192), (Shape{1, 253, 253, 3}));
  EXPECT_EQ(upscaler_tile({.cell = 2, .doublings = 2}, 512, 9), (Shape{1, 6, 256, 12}));
}

TEST(SafetyChecker, EmbedsAsDiffusersDoes) {
  Model& model = studio().model("lenient");
  for (const std::string name : {"safety.tall", "safety.wide"}) {
    const raster::Image picture = references().image(name);
    std::vector<float> embedding;
    run_with(model, kSafetyChecker, safety_graph(model.checkpoint),
             [&](Runner& runner) { return embed_picture(model, runner, picture, embedding, {}); });
    EXPECT_THAT(embedding, testing::Pointwise(testing::FloatNear(5e-5F), references().floats(name + ".embedding")));
  }
}

TEST(SafetyChecker, DecidesAsDiffusersDoesBesideEachThreshold) {
  const TensorSource& seeded = *studio().model("lenient").checkpoint.tensors;
  const std::vector<float> expected = references().floats("safety.flagged");
  std::vector<float> flagged;
  for (size_t index = 0; index < expected.size(); ++index) {
    test::MemoryTensors tensors;
    for (const char* list : {"concept_embeds", "special_care_embeds"}) {
      const std::string name = fmt::format("safety_checker.{}", list);
      const Dims& dims = seeded.info(name).dims;
      tensors.add(name, dims, DType::F32, seeded.read_floats(name));
      tensors.add(name + "_weights", {dims[0]}, DType::F32,
                  references().floats(fmt::format("safety.{}.{}_weights", index, list)));
    }
    flagged.push_back(is_flagged(references().floats("safety.wide.embedding"), tensors));
  }
  EXPECT_EQ(flagged, expected);
}

TEST(SafetyChecker, ReportsWhatItWithholdsAndLeavesTheRest) {
  Request request = small_request();
  request.count = 2;
  const test::Drawn strict = test::draw(studio().model("strict"), request);
  EXPECT_THAT(strict.images, AllOf(testing::SizeIs(2), Each(testing::Field(&Image::flagged, true))));
  EXPECT_THAT(strict.rgb(), Each(0));
  EXPECT_THAT(strict.said,
              AllOf(Contains(HasSubstr("flagged the image with seed 42")), Contains(HasSubstr("seed 43"))));

  const test::Drawn lenient = test::draw(studio().model("lenient"), request);
  const test::Drawn bereft = test::draw(studio().model("bereft"), request);
  EXPECT_TRUE(lenient.rgb() == bereft.rgb());
  EXPECT_THAT(lenient.said, Each(testing::Not(HasSubstr("safety"))));
  EXPECT_THAT(bereft.said, Contains(HasSubstr("images are not checked")));
}

}  // namespace
}  // namespace sfumato::pipeline
