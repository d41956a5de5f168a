// Limits are shrunk until small graphs must span buffers, and the kernel interpreter reports any access outside a band.

#include <gmock/gmock.h>

#include <set>

#include "compiler/checker.h"
#include "compiler/memory_plan.h"
#include "support/backends.h"
#include "support/examples.h"
#include "support/fails.h"

namespace sfumato::test {
namespace {

using compiler::Compilation;
using testing::ElementsAre;
using testing::FieldsAre;

target::Target shrunken(uint64_t max_buffer_bytes, std::string_view preset = "vulkan") {
  target::Target target = target::find_preset(preset).value();
  target.max_bindings = 4;
  target.max_buffer_bytes = max_buffer_bytes;
  target.workers = 1;  // So that no sum is split, whatever room there is for its parts.
  return target;
}

bool spans(const runtime::Program& program) {
  return std::ranges::any_of(program.operations, [](const runtime::Operation& operation) {
    return operation.result.size() > 1 ||
           std::ranges::any_of(operation.operands, [](const runtime::Placement& bands) { return bands.size() > 1; });
  });
}

void expect_within_limits(const runtime::Program& program, const target::Target& target) {
  EXPECT_THAT(program.arena_buffers, testing::Each(testing::Le(target.max_buffer_bytes)));
  for (const runtime::Operation& operation : program.operations) {
    for (const runtime::Launch& launch : operation.launches) {
      ASSERT_LE(launch.buffers.size(), target.max_bindings);
      for (const runtime::Location& location : launch.buffers) ASSERT_LE(location.band.bytes, target.max_buffer_bytes);
    }
  }
}

/// With the smallest buffers, down to a few rows, that the example can do with.
target::Target tightest(const Example& example, std::string_view preset, const compiler::Options& options) {
  uint64_t bytes = 2 << 10;
  while (!std::holds_alternative<Compilation>(try_compile(example.graph, shrunken(bytes, preset), options))) {
    bytes = round_up(bytes * 3 / 2, 256);
  }
  return shrunken(bytes, preset);
}

void expect_the_same_bits(std::string_view preset, Precision precision, const Pattern& pattern, Shape size) {
  const Example example = pattern.at(size);
  const compiler::Options options{.precision = precision};
  const target::Target tight = tightest(example, preset, options);
  SCOPED_TRACE(pattern.name + " in buffers of " + std::to_string(tight.max_buffer_bytes));
  const Backend backend = interpreted_backend(tight);
  Loaded spanned(backend, example, options);
  EXPECT_TRUE(spans(spanned.compilation.program));
  expect_within_limits(spanned.compilation.program, tight);

  compiler::Checker checker(spanned.compilation, example.weights);
  spanned.executor->observe(&checker);
  const std::vector<float> actual = spanned.run();
  EXPECT_FALSE(checker.first_mismatch());

  target::Target roomy = tight;
  roomy.max_buffer_bytes = 128 << 20;
  const std::vector<float> whole = Loaded(interpreted_backend(roomy), example, options).run();
  // In halves, a weight that is split has its parts' results rounded before they are joined.
  EXPECT_LE(relative_error(actual, whole), precision == Precision::Single ? 0 : 0x1p-8);
}

TEST(Spanning, ChangesNoBitOfAnyPattern) {
  for (const Pattern& pattern : patterns()) {
    // Guidance reads two images of its largest tensor at once, so that cannot span.
    if (pattern.name != "guidance") expect_the_same_bits("vulkan", Precision::Single, pattern, {3, 7, 3});
  }
}

TEST(Spanning, WorksWithHalvesAndAtoms) {
  for (const char* name : {"resnet", "upsampler", "cross_attention"}) {
    expect_the_same_bits("cuda:sm_86", Precision::Half, pattern(name), {2, 9, 4});
  }
}

/// Two 3x3 convolutions on rows of 256 bytes.
Example convolutions(Shape size, int64_t stride = 1) {
  RandomGraph graph;
  const graph::NodeId x = graph.normal("x", {size.batch, size.height, 16, 4});
  const graph::NodeId result = graph.project(graph.project(x, 4, 3), 4, 3, stride);
  return std::move(graph).example(result);
}

TEST(Spanning, BandsOfRowsShareOnlyWhatAReaderNeeds) {
  const runtime::Program program = compiler::compile(convolutions({1, 10}).graph, shrunken(6 * 256)).program;
  EXPECT_THAT(program.ports[0].bands, ElementsAre(FieldsAre(0, 6 * 256), FieldsAre(4 * 256, 6 * 256)));
  EXPECT_THAT(program.ports[1].bands, ElementsAre(FieldsAre(0, 5 * 256), FieldsAre(5 * 256, 5 * 256)));
  // The first computes 12 rows, in parts of 5, 1, 1 and 5.
  EXPECT_EQ(program.operations[0].launches.size(), 4);
  EXPECT_EQ(program.multiply_adds(), (12 + 10) * 16 * 4 * 4 * 9);
}

TEST(Spanning, ImagesThatFitStayWhole) {
  const runtime::Program program = compiler::compile(convolutions({5, 3}).graph, shrunken(10 * 256)).program;
  EXPECT_THAT(program.ports[0].bands, ElementsAre(FieldsAre(0, 9 * 256), FieldsAre(9 * 256, 6 * 256)));
}

TEST(Spanning, IsRightForEveryHeightAndLimit) {
  for (const int64_t stride : {1, 2}) {
    for (int64_t height = 4; height <= 9; ++height) {
      const Example example = convolutions({1, height}, stride);
      const std::vector<float> expected = example.expected().at("out");
      for (int64_t rows = 3; rows < std::min<int64_t>(height, 6); ++rows) {
        EXPECT_LE(relative_error(Loaded(interpreted_backend(shrunken(rows * 256)), example).run(), expected), 2e-5)
            << height << " rows, " << rows << " to a buffer, stride " << stride;
      }
    }
  }
}

TEST(Spanning, NeedsNoKernelOfItsOwn) {
  const auto kernels = [](int64_t height) {
    std::set<Hash> all;
    for (const kernel::Kernel& kernel :
         compiler::compile(convolutions({1, height}).graph, shrunken(1024), {.for_every_size = true}).kernels) {
      all.insert(fingerprint(kernel));
    }
    return all;
  };
  EXPECT_EQ(kernels(2), kernels(40));
}

TEST(Spanning, DividesAnOperationWhoseWorkspaceIsTooLarge) {
  const Example example = convolutions({1, 4});
  const target::Target target = shrunken(1024);
  const auto split_sums = [](const graph::Graph&, const graph::Fusion&, const schedule::Schedule&) {
    return schedule::TiledMatmul{.tiling = {4, 1, 2, 1}, .depth = 12, .splits = 3};
  };
  const Backend backend = interpreted_backend(target);
  Loaded loaded(backend, example, {.reschedule = split_sums});
  expect_within_limits(loaded.compilation.program, target);
  EXPECT_EQ(loaded.compilation.program.operations[0].launches.size(), 4 * 2);
  EXPECT_LE(relative_error(loaded.run(), example.expected().at("out")), 2e-5);
}

TEST(Spanning, SplitsAWeightByOutputChannels) {
  const runtime::Program program =
      compiler::compile(pattern("ragged_linear").at({1, 1, 1}).graph, shrunken(2048)).program;
  std::vector<std::pair<int64_t, int64_t>> shapes;
  shapes.reserve(program.weights.size());
  for (const WeightRecipe& recipe : program.weights) shapes.emplace_back(recipe.rows, recipe.columns);
  using testing::Pair;
  EXPECT_THAT(shapes, ElementsAre(Pair(32, 13), Pair(32, 13), Pair(6, 13), Pair(3, 70), Pair(1, 3)));
}

TEST(Spanning, RefusesWhatCannotBeDividedWithTheFigures) {
  const auto compiling = [](const Example& example, uint64_t bytes) {
    return [=] { compiler::compile(example.graph, shrunken(bytes)); };
  };
  EXPECT_THAT(compiling(pattern("sharp_attention").at({1, 8, 8}), 2048),
              Fails(Fault::Input, "'x' needs 4.0 KiB in one buffer, but vulkan allows only 2.0 KiB"));
  EXPECT_THAT(compiling(convolutions({1, 8}), 512), Fails(Fault::Input, "'x' needs 768 B in one buffer"));
  EXPECT_THAT(compiling(pattern("guidance").at({1, 8, 8}), 1024),
              Fails(Fault::Input, "reads two images of one tensor"));
}

TEST(Spanning, RefusesATensorBeyondAGpusIndices) {
  graph::Builder builder("huge");
  builder.output("out", builder.silu(builder.input("x", {1, 4096, 4096, 128}, Rate::Step)));
  const graph::Graph huge = std::move(builder).finish();
  EXPECT_THAT([&] { compiler::compile(huge, target::cuda_target(90)); },
              Fails(Fault::Input, "'x' has 2147483648 values, but a GPU's indices reach only 2000000000"));
}

TEST(Arena, TakesAnotherBufferRatherThanOutgrowOne) {
  const std::vector<compiler::Lifetime> lifetimes{{768, 0, 1}, {512, 1, 2}, {256, 1, 1}, {384, 2, 3}};
  const compiler::MemoryPlan plan = compiler::plan_memory(lifetimes, 64, 1024);
  EXPECT_THAT(plan.buffers, ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(plan.offsets, ElementsAre(0, 0, 768, 0));
  EXPECT_THAT(plan.buffer_bytes, ElementsAre(1024, 512));
  EXPECT_EQ(plan.bytes, 1536);
}

}  // namespace
}  // namespace sfumato::test
