#include "schedule/schedule.h"

#include <algorithm>

#include "schedule/cpu/byte_product.h"
#include "schedule/cpu/matmul.h"
#include "schedule/cpu/strassen.h"
#include "schedule/cpu/winograd.h"
#include "schedule/gpu/defaults.h"
#include "schedule/parameters.h"

namespace sfumato::schedule {
namespace {

constexpr int64_t kFloat = sizeof(float);

/// Two vectors of weights and one of input leave the other registers to sums. Eight rows are enough to hide the
/// multiplier's latency, and divide the usual pixel counts.
int register_rows(const target::Target& target) { return std::min(8, (target.registers - 3) / 2); }

bool has_tiles(const std::optional<MatrixAtom>& atom) { return atom && atom->rows > 1; }

Matmul default_matmul(int64_t panel, const target::Target& target, const std::optional<MatrixAtom>& atom) {
  constexpr int64_t kRowBytes = 1280;
  const int rows = has_tiles(atom) ? 2 * atom->rows : register_rows(target);
  // Of the core's cache, the staged input takes about a third and the sums at most half.
  const int64_t row_tiles = target.core_cache_bytes * 5 / 16 / (rows * kRowBytes);
  const int64_t panels = target.core_cache_bytes / 2 / (row_tiles * rows * panel * kFloat);
  const int64_t depth = kRowBytes / size_of(atom ? atom->factors : DType::F32);
  return {.rows = rows, .depth = depth, .row_tiles = row_tiles, .panels = panels};
}

/// Rounding a factor costs tens of products, so tasks are large. Their sums may spill from the core's cache, since a
/// slab touches each only once.
Matmul default_byte_matmul(int64_t panel, const target::Target& target) {
  constexpr int64_t kSide = 512;
  // AVX2 needs registers for the steps of each product.
  const int rows = target.registers >= 32 ? 8 : 4;
  return {.rows = rows, .depth = cpu::ByteProduct::kMostDepth, .row_tiles = kSide / rows, .panels = kSide / panel};
}

Winograd default_winograd(int64_t outputs, int64_t panel, const target::Target& target) {
  constexpr int64_t kPoints = 36;
  constexpr int64_t kFiltersInSlab = 2048;  // 288 KiB, once transformed.
  const int rows = register_rows(target);
  // The sums take under a third of the core's cache, since the filters and the streaming input share it.
  const int64_t row_tiles = target.core_cache_bytes * 3 / 10 / (kPoints * rows * panel * kFloat);
  // With fewer channels, larger transforms cost more than they save. Networks have more only where the image is small,
  // so that much of a large tile would lie outside it.
  const int tile = outputs >= 128 && outputs <= 512 ? 6 : 4;
  return {.tile = tile, .rows = rows, .depth = kFiltersInSlab / panel, .row_tiles = row_tiles, .round_bytes = 4 << 20};
}

Attention default_attention(const target::Target& target, const std::optional<MatrixAtom>& atom) {
  // A block's scores stay in the first-level cache. An atom's results go through memory to be rescaled, so less often.
  const int64_t keys = has_tiles(atom) ? 128 : atom ? 144 : 96;
  const int vectors = has_tiles(atom) ? 2 : target.registers >= 32 ? 4 : 3;
  const int rows = has_tiles(atom) ? 2 * atom->rows : (target.registers - vectors - 1) / vectors;
  return {.query_vectors = vectors, .key_rows = rows, .value_rows = rows, .key_tiles = keys / rows};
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
  const Problem problem{graph, fusion, target};
  if (op == graph::Op::Attention) {
    if (target.is_gpu()) return gpu::default_attention(problem);
    return default_attention(target, target.atom_for(graph[anchor].attributes.factors));
  }
  if (op != graph::Op::Linear && op != graph::Op::Conv) return Streaming{};
  if (target.is_gpu()) return gpu::default_matmul(problem);
  const graph::Node& filter = graph.operand(anchor, 1);
  const std::optional<MatrixAtom> atom = cpu::matmul_atom(problem);
  if (atom && atom->is_integer()) return within_bounds(default_byte_matmul(filter.recipe.panel, target));
  // With only a few input channels, the transforms would cost more than they save. They need f32, where a quarter of
  // the products beats dot products of bf16, but not tiles.
  if (cpu::suits_winograd(graph, anchor) && filter.shape.channels >= 16 && !has_tiles(atom)) {
    return within_bounds(default_winograd(problem.fixed_filter().batch, filter.recipe.panel, target));
  }
  const Matmul plain = default_matmul(filter.recipe.panel, target, atom);
  // With fewer channels, the sums of quarters cost what the eighth product would.
  if (!atom && cpu::suits_strassen(graph, anchor) && std::min(filter.shape.channels, filter.shape.batch) >= 320) {
    return within_bounds(cpu::with_the_blocks_of(plain));
  }
  return within_bounds(plain);
}

std::vector<Schedule> schedules_for_every_size(const graph::Graph& graph, const graph::Fusion& fusion,
                                               const target::Target& target) {
  const Schedule here = default_schedule(graph, fusion, target);
  if (!std::holds_alternative<TiledMatmul>(here)) return {here};
  const std::vector<TiledMatmul> all = gpu::matmuls_for_every_size({graph, fusion, target});
  return {all.begin(), all.end()};
}

}  // namespace sfumato::schedule
