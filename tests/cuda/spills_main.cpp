// Compiles every kernel that the full-size models can need, for each level named, and fails if any spills.

#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "codegen/cuda.h"
#include "os/thread_pool.h"
#include "pipeline/ahead_of_time.h"
#include "support/seeded_files.h"
#include "toolchain/nvrtc/nvrtc.h"

namespace {

using namespace sfumato;

std::vector<kernel::Kernel> distinct_kernels(int level) {
  std::map<Hash, kernel::Kernel> distinct;
  for (const char* name : {"sd15", "sd21", "sdxl"}) {
    test::SeededFiles files;
    files.add(name, seeded::single_file(name));
    for (const kernel::Kernel& kernel : pipeline::every_kernel(
             checkpoint::open(files, name, {}), target::cuda_target(level), {.precision = Precision::Half})) {
      distinct.emplace(fingerprint(kernel), kernel);
    }
  }
  std::vector<kernel::Kernel> kernels;
  kernels.reserve(distinct.size());
  for (auto& [key, kernel] : distinct) kernels.push_back(std::move(kernel));
  return kernels;
}

int count_spilling(int level, Workers& workers) {
  const toolchain::Nvrtc nvrtc = toolchain::Nvrtc::find(level);
  const std::vector<kernel::Kernel> kernels = distinct_kernels(level);
  std::atomic<int> spilling = 0;
  workers.for_each(std::ssize(kernels), [&](int64_t index, int) {
    const kernel::Kernel& kernel = kernels[index];
    const toolchain::Nvrtc::Output output = nvrtc.compile(kernel.name, codegen::print_cuda(kernel, level));
    if (output.has_no_spills()) return;
    ++spilling;
    fmt::print("{}:\n{}", dump_name(kernel), output.log);
  });
  fmt::print("{}: {} of {} kernels spill\n", nvrtc.description(), spilling.load(), kernels.size());
  return spilling;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count < 2) fail(Fault::Input, "Usage: check_cuda_spills LEVEL..., such as 86 for sm_86");
    os::ThreadPool workers(os::usable_cores());
    int spilling = 0;
    for (int index = 1; index < count; ++index) spilling += count_spilling(std::atoi(arguments[index]), workers);
    return spilling == 0 ? 0 : 1;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return static_cast<int>(error.fault());
  }
}
