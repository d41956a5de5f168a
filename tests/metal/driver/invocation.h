#pragma once

namespace sfumato::test::mac {

constexpr int kBufferSlots = 31;

/// What the driver hands to an emulated kernel, for one threadgroup.
struct Invocation {
  void* buffers[kBufferSlots];
  unsigned char* threadgroup_memory;
  unsigned position[3];
  unsigned grid[3];
};

}  // namespace sfumato::test::mac
