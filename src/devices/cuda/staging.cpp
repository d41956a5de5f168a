#include "devices/cuda/staging.h"

#include <cstring>

namespace sfumato::devices::cuda {

Staging::Staging() : memory_(create<PinnedMemory>(driver().cuMemHostAlloc, slots_.size() * kSlotBytes, 0)) {
  for (Slot& slot : slots_) slot.copied = sleepy_event();
}

void Staging::send(std::span<const std::byte> bytes, const Enqueue& enqueue) {
  const size_t index = next_++ % slots_.size();
  Slot& slot = slots_[index];
  const std::scoped_lock lock(slot.mutex);
  driver().cuEventSynchronize(slot.copied.get());
  std::byte* pinned = static_cast<std::byte*>(memory_.get()) + index * kSlotBytes;
  std::memcpy(pinned, bytes.data(), bytes.size());
  enqueue(pinned, slot.copied.get());
}

}  // namespace sfumato::devices::cuda
