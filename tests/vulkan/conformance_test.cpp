// The conformance suite on a Vulkan driver, and the SPIR-V of presets that no driver here can run.

#include "support/conformance.h"

#include <set>

#include "os/file.h"
#include "runtime/gpu_binary.h"
#include "support/temp_process.h"
#include "toolchain/translator.h"
#include "vulkan/driver.h"

namespace sfumato::test {
namespace {

/// An empty preset stands for the GPU's own target.
Subject on_vulkan(std::string name, const std::string& preset, Precision precision, std::string (*obstacle)()) {
  const auto open = [preset] {
    const devices::Gpu gpu = first_vulkan_gpu();
    return compiled_backend(gpu.open(target::find_preset(preset).value_or(toolchain::compilable(gpu.target))));
  };
  return {.name = std::move(name), .open = open, .obstacle = obstacle, .precision = precision, .random_rounds = 1};
}

INSTANTIATE_TEST_SUITE_P(, Conformance,
                         testing::Values(on_vulkan("floor", "vulkan", Precision::Single, vulkan_obstacle),
                                         on_vulkan("halves", "vulkan:f16", Precision::Half, vulkan_obstacle),
                                         on_vulkan("matrices", "", Precision::Half, matrix_obstacle)),
                         subject_name);

TEST(Spirv, IsValidForMatricesOf16) {
  const std::filesystem::path validator = SFUMATO_GPU_TOOLS "/bin/spirv-val";
  SFUMATO_NEEDS(std::string_view(SFUMATO_GPU_TOOLS).empty() ? "this needs `scripts/setup.sh gpu`" : "")
  const target::Target target = target::find_preset("vulkan:matrix").value();
  const auto translator = toolchain::make_translator(target);
  const TempFolder folder;
  std::set<Hash> seen;
  for (const Pattern& pattern : patterns()) {
    const Example example = pattern.at({2, 9, 13});
    for (const auto& kernel : compiler::compile(example.graph, target, {.precision = Precision::Half}).kernels) {
      if (!kernel.group->atom || !seen.insert(fingerprint(kernel)).second) continue;
      EXPECT_TRUE(translator->source(kernel).find("gl_ScopeSubgroup, 16, 16, gl_MatrixUseA") != std::string::npos);
      const kernel::Binary binary = translator->compile(kernel);
      os::write_atomically(folder.path() / "kernel.spv", runtime::read_gpu_binary(binary).code, os::Flush::Lazily);
      const Outcome outcome = run({{validator, "--target-env", "vulkan1.1", folder.path() / "kernel.spv"}});
      EXPECT_EQ(outcome.status, 0) << kernel.name << ": " << outcome.err;
    }
  }
  EXPECT_GE(seen.size(), 10);
}

}  // namespace
}  // namespace sfumato::test
