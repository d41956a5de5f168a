#include "schedule/gpu/defaults.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "schedule/gpu/attention.h"
#include "schedule/gpu/costs.h"
#include "schedule/gpu/matmul.h"

namespace sfumato::schedule::gpu {
namespace {

/// The rest of a thread's registers hold factors and addresses.
int most_sums(const target::Target& target) { return (target.registers + 1) * 5 / 8; }

/// Returns whether it was above `least`.
bool halve(int& value, int least = 1) {
  if (value <= least) return false;
  value = std::max(least, (value + 1) / 2);
  return true;
}

/// The cheapest of the schedules offered to it.
template <typename Kind>
struct Cheapest {
  void offer(const Kind& candidate, double its_cost) {
    if (its_cost < cost) *this = {candidate, its_cost};
  }

  std::optional<Kind> schedule;
  double cost = std::numeric_limits<double>::infinity();
};

/// Short sums are never split, which spares a package their kernels.
int most_splits(const Problem& problem) {
  if (problem.factor() != Factor::None) return 1;
  return static_cast<int>(std::clamp<int64_t>(extent_of_sum(problem) / 512, 1, 16));
}

/// Lowers a wish until it suits the problem's channels and the target.
TiledMatmul fitted(const Problem& problem, TiledMatmul schedule) {
  Tiling& tiling = schedule.tiling;
  const auto tile = [&] { return tile_of(problem, schedule); };
  const auto windows = static_cast<int>(windows_of(problem).size());
  const int64_t channels = problem.factor() == Factor::Down ? kRankStep : problem.root().shape.channels;
  tiling.runs = std::max(1, tiling.runs / windows);
  while (tile().sums_in_thread() > most_sums(problem.target)) {
    const bool is_tall = tiling.rows * tile().unit_rows() >= tile().tiling.runs * tile().run_columns();
    if (!(is_tall && halve(tiling.rows)) && !halve(tiling.runs) && !halve(tiling.rows)) break;
  }
  // Widths such as 320 leave part of a tile of 128 empty, and none of one of 160.
  if (channels % (tile().columns() / windows) != 0) {
    ++tiling.runs;
    if (channels % (tile().columns() / windows) != 0 || tile().sums_in_thread() > most_sums(problem.target))
      --tiling.runs;
  }
  while (tile().columns() >= 2 * windows * channels && halve(tiling.runs)) continue;
  while (tile().columns() >= 2 * windows * channels && halve(tiling.across)) {
    if (halve(tiling.rows)) tiling.down *= 2;
  }
  schedule.depth = static_cast<int>(std::min<int64_t>(schedule.depth, problem.fixed_filter().with_batch(1).elements()));
  // A second task on the multiprocessor hides more than a third stage does.
  if (!fits(problem, TiledMatmul{tiling, schedule.depth, 2 * schedule.stages}) && halve(schedule.stages, 2)) {
    // On those GPUs, a convolution's addresses and the most sums together spill.
    if (problem.anchor().op == graph::Op::Conv && tile().sums_in_thread() == most_sums(problem.target)) --tiling.rows;
  }
  while (!fits(problem, schedule)) {
    const bool shrank = tile().threads() > problem.target.max_threads
                            ? halve(tiling.down) || halve(tiling.across)
                            : halve(schedule.stages, 2) || halve(schedule.depth, 16) || halve(tiling.rows) ||
                                  halve(tiling.runs) || halve(tiling.down) || halve(tiling.across);
    ensure(shrank, "no tile for '{}' fits {}", problem.anchor().name, problem.target.name);
  }
  return schedule;
}

/// A large tile and a small one. More would each be another kernel for a package to hold.
std::array<TiledMatmul, 2> matmul_tiles(const Problem& problem) {
  const std::optional<MatrixAtom> atom = problem.target.atom_for(problem.anchor().attributes.factors);
  // Without asynchronous copies, a second stage would only keep other tasks off the multiprocessor.
  const int stages = problem.target.copies_asynchronously ? 3 : 1;
  const TiledMatmul large =
      atom ? TiledMatmul{{2, 2, std::max(1, 64 / atom->rows), 4}, 32, stages} : TiledMatmul{{16, 8, 8, 2}, 16, stages};
  const TiledMatmul small = atom ? TiledMatmul{{2, 2, std::max(1, 32 / atom->rows), 2}, stages > 1 ? 64 : 32, stages}
                                 : TiledMatmul{{8, 8, 4, 1}, 16, stages};
  return {fitted(problem, large), fitted(problem, small)};
}

/// Offers the tiling with each way of sharing out the results, and the deepest slab that then fits.
void offer_attention(const Problem& problem, const Tiling& tiling, Cheapest<FlashAttention>& best) {
  const int64_t width = head_width(problem);
  const TileShape scores(problem, tiling, true);
  // Wide heads come with few tokens, which must still make many tasks. A prompt has only 77 keys.
  if (scores.rows() > (width <= 64 ? 128 : 64) || scores.columns() > 64) return;
  if (scores.columns() % scores.depth_step() != 0) return;
  // An opaque atom's results take registers twice over.
  const int copies = scores.reading_bytes() > 0 ? 2 : 1;
  for (const int shares : {1, 2, 3, 4, 8, 16, 64}) {
    const auto runs = static_cast<int>(ceil_div(width, shares * tiling.across * scores.run_columns()));
    const int sums = scores.rows_in_thread() * scores.lanes * (tiling.runs + copies * runs);
    // The least tile is allowed to spill.
    if (sums > most_sums(problem.target) && tiling.rows * tiling.runs * runs > 1) continue;
    for (const int64_t most_depth : {160, 80, 64, 48, 32, 16, 8}) {
      const FlashAttention schedule{tiling, runs, static_cast<int>(ceil_div(width, ceil_div(width, most_depth)))};
      if (!fits(problem, schedule)) continue;
      best.offer(schedule, attention_cost(problem, schedule));
      if (most_depth >= width) return;
      break;
    }
  }
}

}  // namespace

TiledMatmul default_matmul(const Problem& problem) {
  const uint64_t part_bytes = problem.anchor().shape.elements() * sizeof(float);
  const int splits =
      static_cast<int>(std::clamp<uint64_t>(problem.target.max_buffer_bytes / part_bytes, 1, most_splits(problem)));
  Cheapest<TiledMatmul> best;
  for (TiledMatmul schedule : matmul_tiles(problem)) {
    for (; schedule.splits <= splits; ++schedule.splits) best.offer(schedule, matmul_cost(problem, schedule));
  }
  return *best.schedule;
}

std::vector<TiledMatmul> matmuls_for_every_size(const Problem& problem) {
  std::vector<TiledMatmul> all;
  for (const TiledMatmul& schedule : matmul_tiles(problem)) {
    all.push_back(schedule);
    if (most_splits(problem) > 1) all.emplace_back(schedule).splits = 2;
  }
  return all;
}

FlashAttention default_attention(const Problem& problem) {
  const TileShape unit(problem, {}, true);
  Cheapest<FlashAttention> best;
  for (int threads = unit.unit_threads(); threads <= 256; threads *= 2) {
    if (threads < 32) continue;
    for (int across = 1; across <= (unit.atom ? 1 : 8); across *= 2) {
      for (const int rows : {1, 2, 4}) {
        for (const int runs : {1, 2, 4, 8})
          offer_attention(problem, {threads / unit.unit_threads() / across, across, rows, runs}, best);
      }
    }
  }
  ensure(best.schedule.has_value(), "no tile for '{}' fits {}", problem.anchor().name, problem.target.name);
  return *best.schedule;
}

}  // namespace sfumato::schedule::gpu
