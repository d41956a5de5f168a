#pragma once

#include <deque>
#include <future>
#include <map>

#include "base/hash.h"
#include "devices/metal/objc.h"
#include "runtime/gpu_binary.h"

namespace sfumato::devices::metal {

/// Compiles kernels' text into MTLComputePipelineStates, each once and several at a time. macOS keeps a cache of its
/// own on disk.
class PipelineCache {
 public:
  /// Kernels may shuffle values among `subgroup_size` threads.
  PipelineCache(Object device, int subgroup_size);

  /// Getting the result fails if Metal refuses the kernel, or cannot run it as it was written to be run.
  std::shared_future<Object> compile(const runtime::GpuBinary& binary);

 private:
  Object device_;
  int subgroup_size_;
  std::map<Hash, std::shared_future<Object>> known_;
  std::deque<std::shared_future<Object>> latest_;
};

}  // namespace sfumato::devices::metal
