#include "compiler/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "base/shape.h"

namespace sfumato::compiler {
namespace {

struct Tenant {
  uint64_t offset = 0;
  Lifetime lifetime;
};

/// `tenants` are in order of offset.
uint64_t lowest_gap(std::span<const Tenant> tenants, const Lifetime& wanted, uint64_t alignment) {
  uint64_t offset = 0;
  for (const Tenant& other : tenants) {
    if (other.lifetime.last < wanted.first || wanted.last < other.lifetime.first) continue;
    if (offset + wanted.bytes <= other.offset) break;
    offset = std::max<uint64_t>(offset, round_up(other.offset + other.lifetime.bytes, alignment));
  }
  return offset;
}

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, uint64_t alignment, uint64_t max_buffer_bytes) {
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t index) { return std::pair(lifetimes[index].bytes, index); });

  MemoryPlan plan{std::vector<size_t>(lifetimes.size()), std::vector<uint64_t>(lifetimes.size())};
  std::vector<std::vector<Tenant>> tenants;
  for (const size_t index : order) {
    const Lifetime& wanted = lifetimes[index];
    if (wanted.bytes == 0) break;
    size_t& chosen = plan.buffers[index] = tenants.size();
    uint64_t& offset = plan.offsets[index];
    uint64_t growth = wanted.bytes;
    for (size_t buffer = 0; buffer < tenants.size() && growth > 0; ++buffer) {
      const uint64_t gap = lowest_gap(tenants[buffer], wanted, alignment);
      const uint64_t size = plan.buffer_bytes[buffer];
      const uint64_t grown = std::max(size, gap + wanted.bytes);
      if (grown > std::max(size, max_buffer_bytes) || (chosen < buffer && grown - size >= growth)) continue;
      chosen = buffer;
      offset = gap;
      growth = grown - size;
    }
    if (chosen == tenants.size()) {
      tenants.emplace_back();
      plan.buffer_bytes.push_back(0);
    }
    tenants[chosen].insert(std::ranges::upper_bound(tenants[chosen], offset, {}, &Tenant::offset), {offset, wanted});
    plan.buffer_bytes[chosen] += growth;
    plan.bytes += growth;
  }
  return plan;
}

}  // namespace sfumato::compiler
