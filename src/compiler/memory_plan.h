#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace sfumato::compiler {

/// Memory that is needed from one operation to another, both included.
struct Lifetime {
  uint64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

struct MemoryPlan {
  /// For each lifetime: which buffer, and where in it.
  std::vector<size_t> buffers;
  std::vector<uint64_t> offsets;
  /// The size of each buffer, and their sum.
  std::vector<uint64_t> buffer_bytes;
  uint64_t bytes = 0;
};

/// Places lifetimes in an arena, so that no two that overlap in time overlap in space: the largest first, each in the
/// lowest gap of the buffer that it enlarges least. No buffer grows beyond `max_buffer_bytes`, though a lifetime that
/// is larger still gets one.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, uint64_t alignment,
                       uint64_t max_buffer_bytes = std::numeric_limits<uint64_t>::max());

}  // namespace sfumato::compiler
