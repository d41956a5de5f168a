#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "graph/fusion.h"
#include "target/target.h"

namespace sfumato::schedule {

// A schedule picks a template and fills in its parameters. Any positive values are legal, unless a field says
// otherwise: they change speed and rounding, never meaning. "At most" fields are lowered to a divisor of the extent.

/// For element-wise work, gathers and norms, which are bound by memory and leave nothing to choose.
struct Streaming {};

/// For Linear and Conv.
struct Matmul {
  /// Pixels in a register tile, which is one weight panel wide.
  int rows = 1;
  /// Input channels staged at a time, at most.
  int64_t depth = 1;
  /// The largest task, in register tiles and weight panels.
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

using Schedule = std::variant<Streaming, Matmul, Winograd, Attention>;

/// A fast schedule for any fusion, from the target's description alone. It depends on channels and never on batch,
/// height or width, so one set of kernels serves every size.
Schedule default_schedule(const graph::Graph& graph, const graph::Fusion& fusion, const target::Target& target);

std::string to_string(const Schedule& schedule);

}  // namespace sfumato::schedule
