#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "devices/cuda/api.h"

// A libcuda.so.1 that runs kernels in emulation, and a libnvrtc.so.13 whose "cubins" are the source that it was given.
// The driver does its work as late as CUDA allows, and holds its caller to the API's rules.
namespace sfumato::test::test_driver {

using devices::cuda::Result;

struct Gpu {
  std::string name = "Test GPU";
  int level = 86;
  int multiprocessors = 4;
  uint64_t memory_bytes = uint64_t{8} << 30;
};

/// What the driver makes believe. A test may change it while no device is open.
struct Machine {
  int driver_version = 13000;
  Result start = Result::Success;
  std::vector<Gpu> gpus{Gpu{}};
  std::vector<int> levels_known_to_nvrtc{75, 80, 86, 89, 90, 100, 120};
  /// The GPU is lost with this error, instead of running a kernel, once it has run so many.
  Result loss = Result::Success;
  int64_t kernels_before_loss = 0;
  /// While this is set, the GPU seems never to finish.
  bool is_busy = false;
};

struct Log {
  int64_t kernels_run = 0;
  int64_t direct_launches = 0;
  int64_t graphs_instantiated = 0;
  int64_t graph_launches = 0;
  int64_t nodes_updated = 0;
  int64_t queries = 0;
  int64_t ptx_modules = 0;
  /// Each is also printed.
  std::vector<std::string> broken_rules;
};

Machine& machine();
Log& log();

}  // namespace sfumato::test::test_driver
