#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "devices/cuda/driver.h"

namespace sfumato::devices::cuda {

struct Launch {
  CUfunc_st* function = nullptr;
  unsigned tasks = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
  std::vector<Address> buffers;
  std::vector<int32_t> argument_block;

  bool operator==(const Launch&) const = default;
};

void launch_directly(const Launch& launch, CUstream_st* stream);

/// Runs sequences of launches, and makes a CUDA graph of each that comes again, as a sampling step does. A sequence is
/// known by its kernels alone: where buffers or arguments have changed, those nodes of its graph are updated.
class GraphCache {
 public:
  void run(std::vector<Launch> launches, CUstream_st* stream);
  /// Before the function is unloaded.
  void forget(const CUfunc_st* function);

 private:
  struct Sequence {
    std::vector<Launch> launches;
    /// Kept because the nodes belong to it.
    Graph graph;
    std::vector<CUgraphNode_st*> nodes;
    ExecutableGraph executable;

    void instantiate(std::vector<Launch> latest);
    void update(std::vector<Launch> latest);
  };

  /// The latest first.
  std::list<Sequence> sequences_;
};

}  // namespace sfumato::devices::cuda
