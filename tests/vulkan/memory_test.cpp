// A whole model in buffers so small that its activations span them, and its largest weights are split.

#include <gmock/gmock.h>

#include <deque>

#include "compiler/checker.h"
#include "pipeline/ahead_of_time.h"
#include "pipeline/generation.h"
#include "support/backends.h"
#include "support/seeded_files.h"
#include "unicode/database.h"
#include "vulkan/driver.h"

namespace sfumato::test {
namespace {

const pipeline::Request kRequest{.prompt = "a fox", .width = 56, .height = 72, .steps = 1};

std::vector<uint8_t> draw(pipeline::Model& model, const pipeline::Observe& observe = {}) {
  pipeline::Generation generation(model, kRequest, observe);
  while (!generation.advance()) continue;
  return generation.take_images().at(0).rgb;
}

pipeline::Host host_of(const Backend& backend) {
  return {*backend.device, *backend.toolchain, *backend.workers, unicode::database()};
}

TEST(VulkanMemory, FourTinyBuffersGiveTheCpusPicture) {
  SFUMATO_NEEDS(vulkan_obstacle())
  SeededFiles files;
  files.add("model", seeded::single_file("small-sd1"));
  const checkpoint::Checkpoint checkpoint = checkpoint::open(files, "model", {});
  const Backend cpu = native_backend();
  pipeline::Model on_cpu(host_of(cpu), checkpoint);
  const std::vector<uint8_t> expected = draw(on_cpu);

  target::Target tiny = target::find_preset("vulkan").value();
  tiny.max_buffer_bytes = 352 << 10;
  const Backend gpu = compiled_backend(first_vulkan_gpu().open(tiny));
  pipeline::Model on_gpu(host_of(gpu), checkpoint);
  std::deque<compiler::Checker> checkers;
  std::vector<std::string> spanning;
  const std::vector<uint8_t> actual = draw(on_gpu, [&](const compiler::Compilation& compilation) {
    const auto spans = [](const runtime::Operation& operation) { return operation.result.size() > 1; };
    if (std::ranges::any_of(compilation.program.operations, spans)) spanning.push_back(compilation.program.name);
    return &checkers.emplace_back(compilation, *checkpoint.tensors);
  });
  EXPECT_THAT(spanning, testing::ElementsAre("denoiser", "decoder"));
  for (const compiler::Checker& checker : checkers) EXPECT_LE(checker.worst_error(), compiler::Checker::kTolerance);
  EXPECT_TRUE(std::ranges::equal(actual, expected, [](int a, int b) { return std::abs(a - b) <= 1; }));

  on_gpu.options.max_memory = 4 << 20;
  EXPECT_GT(pipeline::footprint(checkpoint, tiny, on_gpu.options, kRequest).streamed_bytes, 0);
  EXPECT_TRUE(draw(on_gpu) == actual);
}

}  // namespace
}  // namespace sfumato::test
