#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// A Mac for tests: a library that stands in for Objective-C's runtime, Foundation and Metal. It runs kernels' text as
/// C++, and holds its caller to Metal's rules and to Cocoa's reference counting.
namespace sfumato::test::mac {

struct GpuModel {
  std::string name = "Apple M1";
  /// Each MTLGPUFamily that it supports, of Apple7, Mac2 and Metal3.
  std::vector<int64_t> families{1007, 2002, 5001};
  bool unified_memory = true;
  bool low_power = false;
  uint64_t working_set_bytes = uint64_t{5} << 30;
  uint64_t max_buffer_bytes = uint64_t{4} << 30;
  uint64_t threadgroup_bytes = 32 << 10;
  /// What each pipeline gets.
  int execution_width = 32;
  uint64_t pipeline_threads = 1024;
};

struct Machine {
  uint64_t macos = 14;
  std::vector<GpuModel> gpus{{}};
  /// Otherwise only the default device can be found.
  bool lists_gpus = true;
  /// Otherwise kernels are compiled together when the first of them runs, and an error is a fault.
  bool compiles_at_once = false;
  /// If not empty, every compilation fails with this.
  std::string compiler_failure;
  /// If not zero, every command buffer fails with this MTLCommandBufferError.
  int64_t command_failure = 0;
  bool refuses_buffers = false;
};

struct Counts {
  int libraries = 0;
  int command_buffers = 0;
  int blits = 0;
  int most_dispatches_in_command_buffer = 0;
};

/// To be changed only while no work is under way.
Machine& machine();
Counts& counts();

/// While the GPU is held, command buffers do not begin.
void hold_gpu(bool held);
/// Has the next run of the compiler take this kernel too.
void expect_kernel(const std::string& source);
/// The compiler's diagnostics, or nothing if it accepts all these kernels.
std::string diagnose(const std::vector<std::string>& sources);

/// Misuses since the last call.
std::vector<std::string> take_faults();
/// Those to which the program still has a reference.
int64_t live_objects();

}  // namespace sfumato::test::mac
