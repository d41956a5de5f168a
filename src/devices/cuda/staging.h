#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <span>

#include "devices/cuda/driver.h"

namespace sfumato::devices::cuda {

/// A ring of pinned memory, from which the GPU copies at the bus's full speed while other threads fill the next slots.
class Staging {
 public:
  static constexpr size_t kSlotBytes = 512 << 10;
  /// Must put the copy from `pinned` in a stream, and then `copied`.
  using Enqueue = std::function<void(const void* pinned, CUevent_st* copied)>;

  Staging();

  /// Waits only if the GPU is a whole ring behind. Any thread may call it.
  void send(std::span<const std::byte> bytes, const Enqueue& enqueue);

 private:
  struct Slot {
    std::mutex mutex;
    Event copied;
  };

  std::array<Slot, 32> slots_;
  PinnedMemory memory_;
  std::atomic<size_t> next_ = 0;
};

}  // namespace sfumato::devices::cuda
