#include "schedule/schedule.h"

#include <algorithm>

#include "schedule/cpu/winograd.h"
#include "schedule/gpu/defaults.h"
#include "schedule/parameters.h"

namespace sfumato::schedule {
namespace {

constexpr int64_t kFloat = sizeof(float);

/// Two vectors of weights and one of input leave the other registers to sums. Eight rows are enough to hide the
/// multiplier's latency, and divide the usual pixel counts.
int register_rows(const target::Target& target) { return std::min(8, (target.registers - 3) / 2); }

Matmul default_matmul(int64_t panel, const target::Target& target) {
  constexpr int64_t kDepth = 320;
  const int rows = register_rows(target);
  // Of the core's cache, the staged input takes about a third and the sums at most half.
  const int64_t row_tiles = target.core_cache_bytes * 5 / 16 / (rows * kDepth * kFloat);
  const int64_t panels = target.core_cache_bytes / 2 / (row_tiles * rows * panel * kFloat);
  return {.rows = rows, .depth = kDepth, .row_tiles = row_tiles, .panels = panels};
}

Winograd default_winograd(int64_t panel, const target::Target& target) {
  constexpr int kTile = 4;
  constexpr int64_t kPoints = (kTile + 2) * (kTile + 2);
  constexpr int64_t kFiltersInSlab = 2048;  // 288 KiB, once transformed.
  const int rows = register_rows(target);
  // The sums take under a third of the core's cache, since the filters and the streaming input share it.
  const int64_t row_tiles = target.core_cache_bytes * 3 / 10 / (kPoints * rows * panel * kFloat);
  return {.tile = kTile, .rows = rows, .depth = kFiltersInSlab / panel, .row_tiles = row_tiles, .round_bytes = 4 << 20};
}

Attention default_attention(const target::Target& target) {
  constexpr int64_t kKeysInBlock = 48;  // Their scores stay in the first-level cache.
  const int vectors = target.registers >= 32 ? 4 : 3;
  const int rows = (target.registers - vectors - 1) / vectors;
  return {.query_vectors = vectors, .key_rows = rows, .value_rows = rows, .key_tiles = kKeysInBlock / rows};
}

/// Blocks sized for a very large or very small cache.
Schedule within_bounds(Schedule schedule) {
  size_t index = 0;
  for (const Parameter& parameter : parameters_of(schedule)) {
    schedule = with_parameter(schedule, index++, std::clamp<int64_t>(parameter.value, 1, parameter.most));
  }
  return schedule;
}

}  // namespace

Schedule default_schedule(const graph::Graph& graph, const graph::Fusion& fusion, const target::Target& target) {
  if (!fusion.anchor) return Streaming{};
  const graph::NodeId anchor = *fusion.anchor;
  const graph::Op op = graph[anchor].op;
  if (op == graph::Op::Attention) {
    return target.is_gpu() ? Schedule(gpu::default_attention({graph, fusion, target})) : default_attention(target);
  }
  if (op != graph::Op::Linear && op != graph::Op::Conv) return Streaming{};
  if (target.is_gpu()) return gpu::default_matmul({graph, fusion, target});
  const graph::Node& filter = graph.operand(anchor, 1);
  // With only a few input channels, the transforms would cost more than they save.
  if (cpu::suits_winograd(graph, anchor) && filter.shape.channels >= 16) {
    return within_bounds(default_winograd(filter.recipe.panel, target));
  }
  return within_bounds(default_matmul(filter.recipe.panel, target));
}

std::vector<Schedule> schedules_for_every_size(const graph::Graph& graph, const graph::Fusion& fusion,
                                               const target::Target& target) {
  const Schedule here = default_schedule(graph, fusion, target);
  if (!std::holds_alternative<TiledMatmul>(here)) return {here};
  const std::vector<TiledMatmul> all = gpu::matmuls_for_every_size({graph, fusion, target});
  return {all.begin(), all.end()};
}

}  // namespace sfumato::schedule
