#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "graph/fusion.h"
#include "target/target.h"

namespace sfumato::schedule {

// A schedule picks a template and fills in its parameters. Any positive values are legal, unless a field says
// otherwise: they change speed and rounding, never meaning. "At most" fields are lowered to a divisor of the extent.

/// For element-wise work, gathers and norms, which are bound by memory and leave nothing to choose.
struct Streaming {};

/// For Linear and Conv.
struct Matmul {
  /// Pixels in a register tile, which is one weight panel wide. They are raised to a multiple of an atom's rows.
  int rows = 1;
  /// Input channels staged at a time, at most.
  int64_t depth = 1;
  /// The largest task, in register tiles and weight panels.
  int64_t row_tiles = 1;
  int64_t panels = 1;
};

/// For a Linear with an even number of inputs. The fields are a Matmul's, with pairs of pixels for `rows`.
struct Strassen {
  int rows = 1;
  int64_t depth = 1;
  int64_t row_tiles = 1;
  int64_t panels = 1;
};

/// For a 3x3 Conv with stride 1.
struct Winograd {
  /// Output pixels along a tile's side: 2, 4 or 6. Larger ones multiply less and round more.
  int tile = 4;
  /// Tiles in a register tile.
  int rows = 1;
  /// Input channels whose filters are transformed at a time, at most.
  int64_t depth = 1;
  /// The largest task, in register tiles.
  int64_t row_tiles = 1;
  /// How much transformed input to aim for between the two kernels.
  int64_t round_bytes = 1;
};

struct Attention {
  /// A task's queries, in vectors.
  int query_vectors = 1;
  /// Keys in a register tile of scores.
  int key_rows = 1;
  /// Channels in a register tile of results, at most.
  int value_rows = 1;
  /// Register tiles of keys between two rescalings of the softmax.
  int64_t key_tiles = 1;
};

// The schedules above are a CPU's, and those below a GPU's. These must also fit the target's threads and shared memory.

/// How a task's tile of sums is shared out among *units*: subgroups where the target has an atom for the factors, and
/// otherwise single threads.
struct Tiling {
  /// Units down and across the tile.
  int down = 1;
  int across = 1;
  /// What each unit holds: this many atoms' or single rows, of this many runs of adjacent columns.
  int rows = 1;
  int runs = 1;
};

/// For Linear and Conv. With GEGLU, a unit holds `tiling.runs` for each half.
struct TiledMatmul {
  Tiling tiling;
  /// The extent of the sum that is in shared memory at a time. It is raised to a multiple of the atom's, or of four.
  int depth = 1;
  /// How many such slabs are there, or on their way.
  int stages = 1;
  /// Tasks that share each sum, at most. With more than one, a second kernel adds their parts in order. A branch has
  /// one.
  int splits = 1;
};

struct FlashAttention {
  /// Of the scores: queries down and keys across. `across` is a power of two, and 1 with an atom. With an atom of
  /// known layout, `runs` is even.
  Tiling tiling;
  /// Each unit's runs of result channels. A wider head is divided among tasks, which each compute its scores.
  int value_runs = 1;
  /// Channels of queries and keys in shared memory at a time, raised as for a matmul.
  int depth = 1;
};

using Schedule = std::variant<Streaming, Matmul, Winograd, Attention, TiledMatmul, FlashAttention, Strassen>;

/// A fast schedule for any fusion, from the target's description alone. On a CPU it depends on channels and never on
/// batch, height or width. On a GPU those choose among a few, each of which is right at every size.
Schedule default_schedule(const graph::Graph& graph, const graph::Fusion& fusion, const target::Target& target);

/// Between them, these make every kernel that the default schedule can make, at any size and number of workers.
std::vector<Schedule> schedules_for_every_size(const graph::Graph& graph, const graph::Fusion& fusion,
                                               const target::Target& target);

std::string to_string(const Schedule& schedule);

}  // namespace sfumato::schedule
