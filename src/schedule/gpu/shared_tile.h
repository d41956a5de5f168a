#pragma once

#include <optional>

#include "schedule/emitter.h"

namespace sfumato::schedule::gpu {

/// A row-major matrix in shared memory. Rows are an odd number of 16-byte units apart, so that the same columns of
/// eight rows fall in different banks.
struct SharedTile {
  /// Declares `stages` of them, one after another, and is the first.
  SharedTile(Emitter& emitter, const std::string& name, DType type, int64_t height, int64_t width, int stages = 1);
  static int64_t bytes(DType type, int64_t height, int64_t width);

  Address at(Term row, Term column) const { return start + start.index.builder().index(row) * stride + column; }
  SharedTile stage(Value index) const;

  DType element;
  int64_t rows;
  int64_t columns;
  int64_t stride;
  Address start;
};

/// Where a vector of a tile comes from. It is zeros unless it is `inside`.
struct Source {
  Pixel pixel;
  Value channel;
  std::optional<Value> inside;
};

/// Has all the task's threads begin to fill a tile from a node. It is there after a commit, an await and a barrier.
/// `source_of` takes a row and a column, and keeps together any vector whose lanes divide `run`.
void fill(Emitter& emitter, const SharedTile& tile, graph::NodeId node, int64_t run,
          const std::function<Source(Value, Value)>& source_of);

}  // namespace sfumato::schedule::gpu
