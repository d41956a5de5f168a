#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/rate.h"
#include "base/shape.h"
#include "base/weight_recipe.h"

namespace sfumato::runtime {

/// Where a tensor lives while a program runs.
struct Location {
  enum class Kind : uint8_t { Port, Weight, Arena };

  Kind kind = Kind::Arena;
  /// Which port or weight, or the offset in the arena.
  uint64_t index = 0;
  uint64_t bytes = 0;
};

/// An input or an output. The caller owns its memory.
struct Port {
  std::string name;
  Shape shape;
  DType dtype = DType::F32;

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
  std::vector<Location> operands;
  Location result;
  std::vector<Launch> launches;
};

/// A compiled graph at one size, as plain data. Operations are in order of rate, and run in order.
struct Program {
  std::string name;
  std::vector<std::string> kernel_names;
  std::vector<Port> ports;
  std::vector<WeightRecipe> weights;
  uint64_t arena_bytes = 0;
  std::vector<Operation> operations;

  uint64_t weight_bytes() const;
  /// Of the operations that run at `from` or more often.
  int64_t multiply_adds(Rate from = Rate::Model) const;
};

std::string print(const Program& program);

}  // namespace sfumato::runtime
