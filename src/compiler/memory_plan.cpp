#include "compiler/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "base/shape.h"

namespace sfumato::compiler {

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, uint64_t alignment) {
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t index) { return std::pair(lifetimes[index].bytes, index); });

  MemoryPlan plan{std::vector<uint64_t>(lifetimes.size())};
  std::vector<size_t> placed;  // By offset.
  for (const size_t index : order) {
    const Lifetime& wanted = lifetimes[index];
    uint64_t offset = 0;
    for (const size_t other : placed) {
      if (lifetimes[other].last < wanted.first || wanted.last < lifetimes[other].first) continue;
      if (offset + wanted.bytes <= plan.offsets[other]) break;
      offset = std::max<uint64_t>(offset, round_up(plan.offsets[other] + lifetimes[other].bytes, alignment));
    }
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + wanted.bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, [&](size_t other) { return plan.offsets[other]; }),
                  index);
  }
  return plan;
}

}  // namespace sfumato::compiler
