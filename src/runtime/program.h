#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/rate.h"
#include "base/shape.h"
#include "base/weight_recipe.h"

namespace sfumato::runtime {

/// A run of a tensor's bytes that is in one buffer. Most tensors are a single band. One that is too large for a buffer
/// is several, in order, and neighbours may both hold the rows at their seam.
struct Band {
  uint64_t first = 0;
  uint64_t bytes = 0;
};

/// Where a band lives while a program runs.
struct Location {
  enum class Kind : uint8_t { Port, Weight, Arena };

  Kind kind = Kind::Arena;
  /// Which port, weight or buffer of the arena.
  size_t index = 0;
  Band band;
  /// In the arena's buffer.
  uint64_t offset = 0;
};

/// Where each of a tensor's bands lives.
using Placement = std::vector<Location>;

/// An input or an output. The caller owns its memory.
struct Port {
  std::string name;
  Shape shape;
  DType dtype = DType::F32;
  std::vector<Band> bands;

  uint64_t bytes() const { return shape.elements() * size_of(dtype); }
};

struct Launch {
  /// An index into the program's binaries.
  int kernel = 0;
  std::vector<Location> buffers;
  std::vector<int64_t> arguments;
  int64_t tasks = 0;
  /// What the kernel really does, which with Winograd is less than the graph says.
  int64_t multiply_adds = 0;
};

/// The launches that compute one fusion.
struct Operation {
  /// Where in the model it is, such as `unet.conv_in`.
  std::string name;
  Rate rate = Rate::Step;
  std::vector<Placement> operands;
  Placement result;
  std::vector<Launch> launches;
};

/// A compiled graph at one size, as plain data. Operations are in order of rate, and run in order.
struct Program {
  std::string name;
  std::vector<std::string> kernel_names;
  std::vector<Port> ports;
  std::vector<WeightRecipe> weights;
  /// The sizes of the buffers that hold everything else, and their sum.
  std::vector<uint64_t> arena_buffers;
  uint64_t arena_bytes = 0;
  std::vector<Operation> operations;

  uint64_t weight_bytes() const;
  /// Of the operations that run at `from` or more often.
  int64_t multiply_adds(Rate from = Rate::Model) const;
};

std::string print(const Program& program);

}  // namespace sfumato::runtime
