// Compiles every kernel of the full-size models for every target, and plans their memory. It needs no GPU and reads no
// weights. Arguments narrow it to some models or targets: check_targets sd15 vulkan cuda:sm_86

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "base/byte_count.h"
#include "base/error.h"
#include "os/thread_pool.h"
#include "pipeline/ahead_of_time.h"
#include "support/seeded_files.h"
#include "toolchain/toolchain.h"

namespace {

using namespace sfumato;
using Words = std::vector<std::string>;

/// Those of `all` that are named, or all of them if none is.
Words chosen(const Words& all, const Words& arguments) {
  Words named = all;
  std::erase_if(named, [&](const std::string& name) { return std::ranges::count(arguments, name) == 0; });
  return named.empty() ? all : named;
}

std::string check(const checkpoint::Checkpoint& model, const target::Target& target, kernel::Toolchain& toolchain) {
  const auto start = std::chrono::steady_clock::now();
  const compiler::Options options{.precision = target.is_gpu() ? Precision::Half : Precision::Single};
  const size_t kernels = toolchain.build(pipeline::every_kernel(model, target, options)).size();
  std::string row = fmt::format("{:>7} {:>7.1f}", kernels,
                                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  for (const int64_t side : {512, 768, 1024}) {
    const pipeline::Footprint planned = pipeline::footprint(model, target, {options}, {.width = side, .height = side});
    row += fmt::format(" {:>10}", format_bytes(planned.bytes));
  }
  return row;
}

}  // namespace

int main(int argc, char** argv) {
  const Words arguments(argv + 1, argv + argc);
  const Words models{"sd15", "sd21", "sdxl"};
  Words targets;
  for (const auto* presets : {&target::presets(), &target::gpu_presets()}) {
    for (const target::Target& preset : *presets) targets.push_back(preset.name);
  }
  for (const std::string& word : arguments) {
    if (std::ranges::count(models, word) + std::ranges::count(targets, word) > 0) continue;
    fmt::print(stderr, "'{}' is not one of {}, {}.\n", word, fmt::join(models, ", "), fmt::join(targets, ", "));
    return static_cast<int>(Fault::Input);
  }

  test::SeededFiles files;
  for (const std::string& name : chosen(models, arguments)) files.add_folder(name, name);
  os::ThreadPool workers(os::usable_cores());
  int failures = 0;
  fmt::print("{:<14} {:<5} {:>7} {:>7} {:>10} {:>10} {:>10}\n", "target", "model", "kernels", "seconds", 512, 768,
             1024);
  for (const std::string& name : chosen(targets, arguments)) {
    const target::Target target = *target::find_preset(name);
    // With no cache on disk, so that everything is really compiled. Models share it, as they share some kernels.
    std::unique_ptr<kernel::Toolchain> toolchain;
    for (const std::string& model : chosen(models, arguments)) {
      std::string row;
      try {
        if (!toolchain) toolchain = toolchain::open_toolchain(target, workers, {});
        row = check(checkpoint::open(files, model), target, *toolchain);
      } catch (const Error& error) {
        row = fmt::format("FAILED: {}", error.what());
        ++failures;
      }
      fmt::print("{:<14} {:<5} {}\n", name, model, row);
      std::fflush(stdout);
    }
  }
  return failures == 0 ? 0 : 1;
}
