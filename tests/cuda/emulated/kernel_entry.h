#pragma once

namespace sfumato::test {

/// What a cubin tells the driver about its kernel.
struct KernelEntry {
  /// Takes the list of pointers to parameters that cuLaunchKernel does.
  void (*call)(void* parameters);
  unsigned most_threads;
  unsigned parameter_count;
  unsigned parameter_bytes[40];
};

}  // namespace sfumato::test
