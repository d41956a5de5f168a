#include "schedule/gpu/defaults.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "schedule/gpu/attention.h"
#include "schedule/gpu/matmul.h"
#include "schedule/gpu/teams.h"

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

/// The size of each piece, when `extent` is cut into as few as can be of at most `most`, in whole steps.
int even_piece(int64_t extent, int64_t most, int step) {
  return static_cast<int>(round_up(ceil_div(extent, ceil_div(extent, most)), step));
}

int64_t extent_of_sum(const Problem& problem) {
  const Shape& filter = problem.anchor_operand(1).shape;
  return filter.height * filter.width * filter.channels;
}

struct Candidate {
  TiledMatmul schedule;
  /// A shorter part of a sum would cost more in the workspace than it gains.
  int64_t least_part = 0;

  int64_t most_splits(const Problem& problem) const {
    return std::clamp<int64_t>(extent_of_sum(problem) / least_part, 1, 16);
  }
};

/// Lowers a wish until it suits the problem's channels and the target.
TiledMatmul fitted(const Problem& problem, TiledMatmul schedule) {
  Tiling& tiling = schedule.tiling;
  const auto tile = [&] { return tile_of(problem, schedule); };
  const auto windows = static_cast<int>(windows_of(problem).size());
  const int64_t channels = problem.root().shape.channels;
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
  schedule.depth = static_cast<int>(std::min<int64_t>(schedule.depth, extent_of_sum(problem)));
  while (!fits(problem, schedule)) {
    const bool shrank = tile().threads() > problem.target.max_threads
                            ? halve(tiling.down) || halve(tiling.across)
                            : halve(schedule.stages, 2) || halve(schedule.depth, 16) || halve(tiling.rows) ||
                                  halve(tiling.runs) || halve(tiling.down) || halve(tiling.across);
    ensure(shrank, "no tile for '{}' fits {}", problem.anchor().name, problem.target.name);
  }
  return schedule;
}

/// The large one, then the small.
std::array<Candidate, 2> candidates(const Problem& problem) {
  const std::optional<MatrixAtom> atom = problem.target.atom_for(problem.anchor().attributes.factors);
  // Without asynchronous copies, a second stage would only keep other tasks off the multiprocessor.
  const int stages = problem.target.copies_asynchronously ? 3 : 1;
  const TiledMatmul large =
      atom ? TiledMatmul{{2, 2, std::max(1, 64 / atom->rows), 4}, 32, stages} : TiledMatmul{{16, 8, 8, 2}, 16, stages};
  const TiledMatmul small = atom ? TiledMatmul{{2, 2, std::max(1, 32 / atom->rows), 2}, stages > 1 ? 64 : 32, stages}
                                 : TiledMatmul{{8, 8, 4, 1}, 16, stages};
  return {{{fitted(problem, large), 1024}, {fitted(problem, small), 512}}};
}

}  // namespace

TiledMatmul default_matmul(const Problem& problem) {
  const int64_t workers = problem.target.workers;
  const Shape& sums = problem.anchor().shape;
  TiledMatmul schedule;
  for (const Candidate& candidate : candidates(problem)) {
    schedule = candidate.schedule;
    const TileShape tile = tile_of(problem, schedule);
    const int64_t tiles = ceil_div(sums.pixels(), tile.rows()) * ceil_div(sums.channels, tile.columns());
    const auto room = static_cast<int64_t>(problem.target.max_buffer_bytes / (sums.elements() * sizeof(float)));
    // Two tasks to a multiprocessor cover each other's barriers.
    const int64_t wanted = tiles < workers ? 2 * workers / tiles : 1;
    schedule.splits = static_cast<int>(std::max<int64_t>(1, std::min({wanted, candidate.most_splits(problem), room})));
    if (tiles * schedule.splits >= workers && 2 * sums.pixels() > tile.rows()) break;
  }
  return schedule;
}

std::vector<TiledMatmul> matmuls_for_every_size(const Problem& problem) {
  std::vector<TiledMatmul> all;
  for (const Candidate& candidate : candidates(problem)) {
    all.push_back(candidate.schedule);
    if (candidate.most_splits(problem) > 1) all.emplace_back(candidate.schedule).splits = 2;
  }
  return all;
}

FlashAttention default_attention(const Problem& problem) {
  const target::Target& target = problem.target;
  const int64_t width = problem.anchor().shape.channels / problem.anchor().attributes.groups;
  const TileShape unit(problem, {}, true);
  const bool in_registers = unit.atom && unit.atom->known_layout;
  const int across = unit.atom ? 1 : width <= 40 ? 2 : width <= 96 ? 4 : 8;
  const int step = across * unit.run_columns();
  // An opaque atom's results take registers twice over.
  const int64_t sums = in_registers || !unit.atom ? most_sums(target) : most_sums(target) * 2 / 3;

  // Wishes, which are lowered until the tiles fit.
  int down = unit.atom ? std::max(1, kUsualThreads / unit.unit_threads()) : kUsualThreads / 2 / across;
  down = std::min(down, std::max(1, 64 / unit.unit_rows()));
  int rows = unit.atom ? (in_registers && width <= 64 ? 2 : 1) : across == 2 ? 2 : 4;
  int keys = in_registers ? 64 : 32;
  int values = static_cast<int>(std::min<int64_t>(width, 256));
  int depth = static_cast<int>(std::min<int64_t>(width, 160));
  const int least_keys = std::max({step, unit.depth_step(), 16});
  for (;;) {
    const FlashAttention schedule{.tiling = {down, across, rows, std::max(keys, least_keys) / step},
                                  .value_runs = even_piece(width, values, step) / step,
                                  .depth = even_piece(width, depth, unit.depth_step())};
    const int held = TileShape(problem, schedule.tiling, true).rows_in_thread() * unit.lanes *
                     (schedule.tiling.runs + schedule.value_runs);
    // Sharing out the results comes late, since each share computes the scores again.
    if (held > sums && (halve(rows) || halve(keys, least_keys) || halve(values, 64))) continue;
    if (fits(problem, schedule)) return schedule;
    const bool shrank = halve(depth, 80) || halve(keys, least_keys) || halve(rows) || halve(down, 2) ||
                        halve(depth, 32) || halve(values, step) || halve(down) || halve(depth, unit.depth_step());
    ensure(shrank, "no tile for '{}' fits {}", problem.anchor().name, target.name);
  }
}

}  // namespace sfumato::schedule::gpu
