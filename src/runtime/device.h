#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "target/target.h"

namespace sfumato::runtime {

/// Device memory, freed with the object once the work already asked for is done. Its contents start undefined.
class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual uint64_t size() const = 0;
};

/// A launch's views start on the target's `buffer_alignment`. Transfers may start and end on any element.
struct BufferView {
  Buffer* buffer = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;

  static BufferView of(Buffer& whole) { return {&whole, 0, whole.size()}; }
  BufferView part(uint64_t from, uint64_t bytes) const { return {buffer, offset + from, bytes}; }
};

/// A kernel's binary, ready to launch.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

/// A run of a kernel's tasks, which are independent of each other.
struct TaskRange {
  int64_t first = 0;
  int64_t count = 0;
};

/// Something that runs kernels. Uploads, launches and downloads take effect in the order given, but perhaps after the
/// call has returned.
class Device {
 public:
  virtual ~Device() = default;

  /// For people, such as "AMD EPYC (AVX-512, 2 threads)".
  virtual std::string description() const = 0;
  virtual const target::Target& target() const = 0;
  /// Bytes that could still be allocated.
  virtual uint64_t available_memory() const = 0;

  virtual std::unique_ptr<Buffer> allocate(uint64_t bytes) = 0;
  virtual std::unique_ptr<LoadedKernel> load(std::span<const std::byte> binary) = 0;

  /// Copies `bytes` to the start of `to`; they may be reused at once. Several threads may upload at the same time.
  virtual void upload(std::span<const std::byte> bytes, BufferView to) = 0;
  virtual void launch(const LoadedKernel& kernel, std::span<const BufferView> buffers,
                      std::span<const int64_t> arguments, TaskRange tasks) = 0;
  /// Fills `to` from the start of `from`. It must stay alive, and is ready once the device is idle.
  virtual void download(BufferView from, std::span<std::byte> to) = 0;
  /// Ends a batch of launches that is short enough for a driver's watchdog, and lets the device begin it.
  virtual void submit() {}
  /// Whether at most one submitted batch is unfinished. Running further ahead would make cancelling slow.
  virtual bool wants_more() { return true; }
  /// Submits, and tells whether everything asked for so far is done. Outside a page, this and `wants_more` may wait a
  /// few milliseconds before they say no, so that a host that keeps asking does not spin.
  virtual bool idle() = 0;

  /// For profiles and checks only: a page must not do this.
  void wait() {
    while (!idle()) continue;
  }
  /// Likewise. Waits for the launches made since it was last idle, and gives their seconds if it has its own clock.
  virtual std::optional<double> time_launches() { return std::nullopt; }
};

}  // namespace sfumato::runtime
