#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <set>

#include "compiler/checker.h"
#include "compiler/memory_plan.h"
#include "devices/cpu/cpu_device.h"
#include "runtime/profiler.h"
#include "support/backends.h"
#include "support/examples.h"
#include "support/fails.h"

namespace sfumato::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

target::Target avx512() { return target::find_preset("cpu:x86-64-v4").value(); }

std::set<Hash> fingerprints(const Example& example, const target::Target& target) {
  std::set<Hash> all;
  for (const kernel::Kernel& kernel : compiler::compile(example.graph, target).kernels) all.insert(fingerprint(kernel));
  return all;
}

TEST(Compiler, KernelsDependOnNeitherSizeNorWeightsNorThreads) {
  target::Target many = avx512();
  many.workers = 64;
  for (const Pattern& pattern : patterns()) {
    EXPECT_EQ(fingerprints(pattern.at({1, 2, 3}, 1), avx512()), fingerprints(pattern.at({3, 33, 20}, 2), many))
        << pattern.name;
  }
}

TEST(Compiler, AResnetBlockIsFiveKernels) {
  EXPECT_THAT(compiler::compile(pattern("resnet").at({2, 8, 8}).graph, avx512()).program.kernel_names,
              ElementsAre("row_moments_48", "group_affine_48", "winograd_input_48", "winograd_48x40", "linear_48x40"));
}

TEST(Compiler, WinogradMultipliesAQuarterAsMuch) {
  RandomGraph graph;
  const graph::NodeId conv = graph.project(graph.normal("x", {1, 16, 16, 32}), 64, 3);
  EXPECT_EQ(compiler::compile(std::move(graph).example(conv).graph, avx512()).program.multiply_adds(),
            16 * 16 * 9 * 32 * 64 / 4);
}

TEST(Compiler, ThreadsDoNotChangeABit) {
  const Backend one = native_backend("cpu", 1);
  const Backend five = native_backend("cpu", 5);
  for (const char* name : {"resnet", "feed_forward", "self_attention"}) {
    const Example example = pattern(name).at({2, 37, 30});
    EXPECT_TRUE(Loaded(one, example).run() == Loaded(five, example).run()) << name;
  }
}

TEST(Compiler, StrassenSavesAnEighthAndMixesNoTwoImages) {
  constexpr int64_t kChannels = 320;
  const auto linear = [](int64_t images, int threads) {
    RandomGraph graph;
    const graph::NodeId x = graph.given("x", {images, 7, 5, kChannels}, {});
    const graph::NodeId result = graph.project(x, kChannels + 32);
    Example example = std::move(graph).example(result);
    for (int64_t at = 0; at < images * 35 * kChannels; ++at) {
      example.inputs["x"].push_back(std::sin(static_cast<float>(at % (35 * kChannels))));
    }
    const Backend backend = native_backend("cpu", threads);
    Loaded loaded(backend, example);
    EXPECT_EQ(loaded.compilation.program.multiply_adds(Rate::Step), images * 35 * kChannels * (kChannels + 32) / 8 * 7);
    std::vector<float> values = loaded.run();
    EXPECT_LE(relative_error(values, example.expected().at("out")), 1e-5);
    return values;
  };
  const std::vector<float> alone = linear(1, 1);
  const std::vector<float> two = linear(2, 5);
  EXPECT_TRUE(std::ranges::equal(alone, std::span(two).last(alone.size())));
}

TEST(Compiler, ObeysATargetWithFourBindingsAndNoFusedLoads) {
  target::Target narrow = avx512();
  narrow.max_bindings = 4;
  narrow.fuses_into_loads = false;
  narrow.max_buffer_bytes = 8 << 10;
  narrow.buffer_alignment = 256;
  const Backend backend = interpreted_backend(narrow);
  for (const Pattern& pattern : patterns()) {
    const Example example = pattern.at({2, 3, 5});
    Loaded loaded(backend, example);
    EXPECT_LE(relative_error(loaded.run(), example.expected().at("out")), pattern.tolerance) << pattern.name;
    for (const runtime::Operation& operation : loaded.compilation.program.operations) {
      for (const runtime::Launch& launch : operation.launches) EXPECT_LE(launch.buffers.size(), 4) << pattern.name;
    }
  }
}

TEST(Compiler, DumpsEveryStage) {
  std::map<std::string, std::string> files;
  compiler::compile(pattern("upsampler").at({1, 2, 2}).graph, avx512(),
                    {.dump = [&](const std::string& file, const std::string& text) { files[file] = text; }});
  EXPECT_THAT(files["test/00-model.graph"], HasSubstr("%3 = conv(%1, %2) stride=1 padding=1 : f32 1x3x3x3 @step"));
  EXPECT_THAT(files["test/04-choose_layouts.graph"], HasSubstr("layer0.weight panel=16"));
  EXPECT_THAT(files["test/06-fuse.graph"], HasSubstr("= fusion("));
  EXPECT_THAT(files["test/07-schedules.txt"], HasSubstr("winograd tile=4"));
  EXPECT_THAT(files["test/08-program.txt"], HasSubstr("tasks of winograd_18x3("));
  EXPECT_THAT(files.begin()->second, HasSubstr("kernel winograd_18x3 {"));
}

TEST(Executor, AStepReusesWhatTheRequestComputed) {
  const Backend backend = native_backend();
  Example example = pattern("cross_attention").at({1, 4, 4});
  const Example other = pattern("cross_attention").at({1, 4, 4}, 2);
  Loaded loaded(backend, example);
  loaded.run(Rate::Step);  // The first run does everything, whatever it is told.

  loaded.set("x", example.inputs["x"] = other.inputs.at("x"));
  loaded.set("context", other.inputs.at("context"));
  EXPECT_LE(relative_error(loaded.run(Rate::Step), example.expected().at("out")), 2e-5);
  example.inputs = other.inputs;
  EXPECT_LE(relative_error(loaded.run(Rate::Request), example.expected().at("out")), 2e-5);
}

TEST(Executor, HandsControlBackInsideALongLaunch) {
  const Backend backend = native_backend("cpu", 1);
  RandomGraph graph;
  const graph::NodeId x = graph.normal("x", {1, 96, 96, 32});
  const graph::NodeId attended = graph.attention(x, x, x, 1);
  const Example example = std::move(graph).example(attended);
  Loaded loaded(backend, example);
  compiler::Checker checker(loaded.compilation, example.weights);
  loaded.executor->observe(&checker);
  loaded.executor->start(Rate::Step);
  EXPECT_FALSE(loaded.executor->advance());
  EXPECT_THAT(loaded.executor->progress(), testing::AllOf(testing::Gt(0.5), testing::Lt(1)));
  EXPECT_TRUE(loaded.executor->advance());
  EXPECT_EQ(checker.checked(), 1);
  EXPECT_FALSE(checker.first_mismatch());
}

TEST(Compiler, KernelsForEverySizeServeAnySizeAndNumberOfWorkers) {
  for (target::Target target : target::gpu_presets()) {
    const auto kernels_at = [&](Shape size, bool for_every_size) {
      std::set<Hash> kernels;
      const compiler::Options options{.precision = Precision::Half, .for_every_size = for_every_size};
      for (const kernel::Kernel& kernel :
           compiler::compile(pattern("deep_convolution").at(size).graph, target, options).kernels) {
        kernels.insert(fingerprint(kernel));
      }
      return kernels;
    };
    const std::set<Hash> all = kernels_at({1, 1, 1}, true);
    std::set<Hash> used;
    for (const auto& [workers, size] : {std::pair(132, Shape{2, 3, 5}), {1, {1, 16, 16}}, {8, {1, 16, 8}}}) {
      target.workers = workers;
      used.merge(kernels_at(size, false));
    }
    EXPECT_GT(used.size(), 3) << target.name;
    EXPECT_TRUE(std::ranges::includes(all, used)) << target.name;
  }
}

TEST(Profiler, CountsLaunchesAndWorkByKernel) {
  const Backend backend = native_backend();
  const Example example = pattern("ragged_linear").at({1, 2, 5});
  Loaded loaded(backend, example);
  runtime::Profiler profiler;
  loaded.executor->observe(&profiler);
  loaded.run();
  loaded.run();
  using testing::_, testing::FieldsAre;
  EXPECT_THAT(profiler.kernels(), testing::UnorderedElementsAre(FieldsAre("test", "linear_13x70", 2, _, 18200),
                                                                FieldsAre("test", "linear_70x3", 2, _, 4200)));
}

TEST(Checker, NamesTheFirstOperationThatIsWrong) {
  const Backend backend = native_backend();
  const Example example = pattern("ragged_linear").at({1, 4, 4});
  Loaded loaded(backend, example);
  MemoryTensors altered = example.weights;
  std::vector<float> matrix = altered.read_floats("layer1.weight");
  matrix[100] += 0.1F;
  altered.add("layer1.weight", {3, 70}, DType::F32, matrix);

  compiler::Checker checker(loaded.compilation, altered);
  loaded.executor->observe(&checker);
  loaded.run();
  ASSERT_TRUE(checker.first_mismatch());
  EXPECT_EQ(checker.first_mismatch()->operation, "layer1");
  EXPECT_EQ(checker.first_mismatch()->kernels, "linear_70x3");
}

TEST(MemoryPlan, AChainNeedsOnlyItsLargestPair) {
  const std::vector<compiler::Lifetime> chain{{640, 0, 1}, {128, 1, 2}, {640, 2, 3}, {64, 3, 4}};
  const compiler::MemoryPlan plan = compiler::plan_memory(chain, 64);
  EXPECT_THAT(plan.offsets, ElementsAre(0, 640, 0, 640));
  EXPECT_EQ(plan.bytes, 768);
}

TEST(MemoryPlan, WhatIsLiveTogetherNeverOverlaps) {
  std::mt19937 random(7);
  std::vector<compiler::Lifetime> all(300);
  for (compiler::Lifetime& lifetime : all) {
    const size_t first = random() % 100;
    lifetime = {1 + random() % 5000, first, first + random() % 20};
  }
  const compiler::MemoryPlan plan = compiler::plan_memory(all, 256);
  for (size_t a = 0; a < all.size(); ++a) {
    EXPECT_EQ(plan.offsets[a] % 256, 0);
    EXPECT_LE(plan.offsets[a] + all[a].bytes, plan.bytes);
    for (size_t b = 0; b < a; ++b) {
      ASSERT_TRUE(all[a].last < all[b].first || all[b].last < all[a].first ||
                  plan.offsets[a] + all[a].bytes <= plan.offsets[b] ||
                  plan.offsets[b] + all[b].bytes <= plan.offsets[a]);
    }
  }
}

class Weights : public testing::Test {
 protected:
  std::vector<float> load(const WeightRecipe& recipe) {
    const runtime::BufferView view = store_.request({&recipe, 1}).front();
    while (!store_.advance()) continue;
    std::vector<std::byte> bytes(view.size);
    backend_.device->download(view, bytes);
    std::vector<float> values(bytes.size() / size_of(recipe.dtype));
    decode_floats(recipe.dtype, bytes, values);
    return values;
  }

  Backend backend_ = native_backend();
  MemoryTensors tensors_;
  weights::Store store_{*backend_.device, tensors_, *backend_.workers};
};

TEST_F(Weights, AreStackedConvertedAndPackedOnce) {
  tensors_.add("a", {3, 2}, DType::F32, {1, 2, 3, 4, 5, 6});
  tensors_.add("b", {2, 2}, DType::BF16, {7, 8, 9, 10});
  const WeightRecipe recipe{{"a", "b"}, 5, 2, DType::F16, 4};
  EXPECT_EQ(store_.missing_bytes({&recipe, 1}), 64);
  EXPECT_THAT(load(recipe), ElementsAre(1, 3, 5, 7, 2, 4, 6, 8, 9, 0, 0, 0, 10, 0, 0, 0));
  EXPECT_EQ(store_.missing_bytes({&recipe, 1}), 0);
}

TEST_F(Weights, LargerThanAPieceArriveWhole) {
  std::vector<float> values(700 * 300);
  std::iota(values.begin(), values.end(), 0.0F);
  tensors_.add("table", {700, 300}, DType::F32, values);
  EXPECT_TRUE(load({{"table"}, 700, 300, DType::F32}) == values);
  EXPECT_EQ(load({{"table"}, 700, 300, DType::F32, 8})[(699 / 8 * 300 + 17) * 8 + 699 % 8], 699 * 300 + 17);
}

TEST_F(Weights, ThatAreNotFiniteAreNamed) {
  tensors_.add("bad", {2}, DType::F16, {1, std::numeric_limits<float>::quiet_NaN()});
  const WeightRecipe recipe{{"bad"}, 1, 2, DType::F32};
  EXPECT_THAT([&] { load(recipe); }, Fails(Fault::Input, "tensor 'bad' holds NaN or infinity: the model is damaged"));
}

TEST_F(Weights, ThatOverflowHalvesBlameTheFlag) {
  tensors_.add("large", {2}, DType::F32, {1, 70000});
  const WeightRecipe recipe{{"large"}, 1, 2, DType::F16};
  EXPECT_THAT([&] { load(recipe); }, Fails(Fault::Input, "--weights f16"));
}

TEST(CpuDevice, RefusesTargetsThatItCannotRun) {
  SerialWorkers workers;
  const bool is_arm = devices::cpu_supports(target::find_preset("cpu:armv8-a").value());
  EXPECT_THAT([&] { devices::open_cpu(workers, is_arm ? "cpu:x86-64" : "cpu:armv8-a"); },
              Fails(Fault::Environment, "this processor lacks its instructions"));
  EXPECT_THAT([&] { devices::open_cpu(workers, "cpu:z80"); }, Fails(Fault::Input, "no such target"));
}

}  // namespace
}  // namespace sfumato::test
