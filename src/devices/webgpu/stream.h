#pragma once

#include <map>
#include <span>
#include <vector>

#include "devices/webgpu/connection.h"
#include "devices/webgpu/pipelines.h"
#include "runtime/gpu_binary.h"

namespace sfumato::devices::webgpu {

struct Range {
  WGPUBuffer buffer = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;

  auto operator<=>(const Range&) const = default;
};

/// Writes, dispatches and reads that take effect in the order given. They go to the queue in batches.
class Stream {
 public:
  explicit Stream(Connection& connection);

  /// The offset and the size are multiples of 4.
  void write(std::span<const std::byte> bytes, WGPUBuffer to, uint64_t offset);
  void dispatch(const Pipeline& pipeline, std::vector<Range> buffers, std::span<const int32_t> arguments,
                runtime::Grid grid);
  /// `to` is filled by the `deliver` that follows the end of the batch.
  void read(WGPUBuffer from, uint64_t offset, std::span<std::byte> to);
  void submit();

  /// Only when no batch is unfinished.
  void deliver();
  /// Drops the bind groups that would keep the buffer alive.
  void forget(WGPUBuffer buffer);

 private:
  struct Read {
    Owned<WGPUBuffer> staging;
    uint64_t staged_bytes;
    uint64_t skipped_bytes;
    std::span<std::byte> to;
  };

  WGPUBindGroup bind_group(const Pipeline& pipeline, std::vector<Range> buffers);
  WGPUCommandEncoder encoder();
  void end_pass();

  Connection& connection_;
  const Api& api_;
  /// Every launch's argument block is in this one buffer, at a dynamic offset.
  const Owned<WGPUBuffer> argument_buffer_;
  std::map<std::vector<Range>, Owned<WGPUBindGroup>> bind_groups_;

  // The batch that has not been submitted yet.
  uint64_t written_bytes_ = 0;
  std::vector<int32_t> arguments_;
  Owned<WGPUCommandEncoder> encoder_;
  Owned<WGPUComputePassEncoder> pass_;

  std::vector<Read> reads_;
  size_t submitted_reads_ = 0;
};

}  // namespace sfumato::devices::webgpu
