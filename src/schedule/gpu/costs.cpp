#include "schedule/gpu/costs.h"

#include <algorithm>

#include "schedule/gpu/attention.h"
#include "schedule/gpu/matmul.h"

namespace sfumato::schedule::gpu {
namespace {

// For each byte.
constexpr double kSharedRead = 0.5;
constexpr double kCachedRead = 4;
// For each thread.
constexpr double kBarrier = 20;
constexpr double kLaunch = 5e5;

/// One multiply-add into the tile, with its share of reading both factors from shared memory.
double product_cost(const TileShape& tile) {
  constexpr double kAtomSpeed = 8;
  const double reads = 1.0 / (tile.tiling.rows * tile.unit_rows()) + 1.0 / (tile.tiling.runs * tile.run_columns());
  return (tile.atom ? 1 / kAtomSpeed : 1) + reads * size_of(tile.element) * kSharedRead;
}

/// With few threads on a multiprocessor, nothing hides their waits.
double crowding(int64_t threads) { return 1 + 32.0 / static_cast<double>(threads); }

}  // namespace

double matmul_cost(const Problem& problem, const TiledMatmul& schedule) {
  constexpr double kStore = 30;
  const TileShape tile = tile_of(problem, schedule);
  const Shape& sums = problem.anchor().shape;
  const int64_t tasks =
      ceil_div(sums.pixels(), tile.rows()) * ceil_div(sums.channels, tile.columns()) * schedule.splits;
  const int64_t turns = ceil_div(tasks, problem.target.workers);
  const double area = tile.rows() * tile.columns();
  const double step = area * product_cost(tile) + (tile.rows() + tile.columns()) * size_of(tile.element) * kCachedRead;
  const double task = step * ceil_div(extent_of_sum(problem), schedule.splits) + area * kStore;
  const double part_bytes = 2.0 * sizeof(float) * sums.elements() * schedule.splits / problem.target.workers;
  return turns * task * crowding(std::min<int64_t>(turns, 2) * tile.threads()) +
         (schedule.splits > 1 ? kLaunch + part_bytes * kCachedRead : 0);
}

double attention_cost(const Problem& problem, const FlashAttention& schedule) {
  constexpr double kSoftmax = 12;
  constexpr double kRowOfSoftmax = 30;
  const auto [scores, results, depth] = AttentionTiles(problem, schedule);
  const int64_t slabs = ceil_div(head_width(problem), depth);
  const double queries = scores.rows();
  const double keys = scores.columns();
  const double depths = slabs * depth;
  const double values = results.columns();

  const double products = queries * keys * (depths * product_cost(scores) + values * product_cost(results));
  const double filled = keys * (depths + values) + (slabs > 1 ? queries * depths : 0);
  const double softmax = queries * (keys * kSoftmax + values + scores.team() * kRowOfSoftmax);
  const bool is_opaque = scores.reading_bytes() > 0;
  const double passed = (is_opaque ? queries * (keys + values) * sizeof(float) : 0) + scores.feeding_bytes();
  // Each further slab is waited for with nothing else to do.
  const double barriers = 2 + 6 * (slabs - 1) + (is_opaque ? 4 * scores.tiling.rows : 0);
  const double tile = products + filled * size_of(scores.element) * kCachedRead + softmax + passed * 4 * kSharedRead +
                      barriers * scores.threads() * kBarrier;
  return ceil_div(head_width(problem), results.columns()) * tile * crowding(std::min(scores.threads(), 128)) /
         (queries * keys);
}

}  // namespace sfumato::schedule::gpu
