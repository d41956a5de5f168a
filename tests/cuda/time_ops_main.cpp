// Prints the seconds that each op takes on the first NVIDIA GPU at f16, a line for each argument. See heavy_ops.h.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "cuda/heavy_ops.h"
#include "devices/gpus.h"
#include "runtime/profiler.h"
#include "support/backends.h"

namespace {

using namespace sfumato;

double median_seconds(const test::Backend& backend, const std::string& description, int runs) {
  const test::Example example = test::heavy_op(description);
  test::Loaded loaded(backend, example, {.precision = Precision::Half});
  std::vector<double> times(runs);
  for (double& seconds : times) {
    runtime::Profiler profiler;
    loaded.executor->observe(&profiler);
    loaded.executor->start(Rate::Model);
    while (!loaded.executor->advance()) continue;
    for (const runtime::KernelProfile& kernel : profiler.kernels()) {
      if (test::is_heavy(kernel.kernel)) seconds += kernel.seconds;
    }
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

}  // namespace

int main(int count, char** arguments) {
  try {
    const int runs = count > 2 ? std::atoi(arguments[1]) : 0;
    if (runs < 1) fail(Fault::Input, "Usage: time_cuda_ops RUNS 'linear 8192 320 320' ...");
    const devices::Gpu gpu = devices::find_gpus(target::Architecture::Cuda).front();
    const test::Backend backend = test::compiled_backend(gpu.open(gpu.target));
    for (int index = 2; index < count; ++index) fmt::print("{}\n", median_seconds(backend, arguments[index], runs));
    return 0;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return static_cast<int>(error.fault());
  }
}
