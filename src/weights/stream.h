#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/executor.h"
#include "weights/loader.h"

namespace sfumato::weights {

/// The one weight that an operation can do without until it runs: its largest matrix, filter or table.
std::optional<size_t> streamable_weight(const runtime::Program& program, const runtime::Operation& operation);

/// Brings a program the weights that the device does not keep, a block of operations at a time.
///
/// They all pass through one *window*, as large as the largest. A device takes uploads and launches in order, so the
/// host reads one block from the file while the device is still computing the one before.
class Stream {
 public:
  /// `kept` is in the program's order, and has no buffer for a weight that is to be streamed.
  Stream(runtime::Executor& executor, const TensorSource& source, Workers& workers,
         std::span<const runtime::BufferView> kept, const Deltas* deltas = nullptr);

  /// Places the weights of as many operations as the window holds, from the executor's next on. Returns the first
  /// operation after them. They may be submitted once `advance` has returned true.
  size_t begin_block();
  bool advance() { return loader_.advance(); }

 private:
  runtime::Executor& executor_;
  Loader loader_;
  /// For each operation.
  std::vector<std::optional<size_t>> streamed_;
  uint64_t window_bytes_ = 0;
  std::unique_ptr<runtime::Buffer> window_;
};

}  // namespace sfumato::weights
