#pragma once

#include <cstdint>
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
  /// One for each lifetime.
  std::vector<uint64_t> offsets;
  uint64_t bytes = 0;
};

/// Places lifetimes in one arena, so that no two that overlap in time overlap in space: the largest first, each in the
/// lowest gap that holds it.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, uint64_t alignment);

}  // namespace sfumato::compiler
