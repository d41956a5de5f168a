#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"

namespace sfumato::kernel {

/// F16, BF16 and I32 exist only in memory: loads widen them to F32 and Index.
enum class Scalar : uint8_t { Void, Bool, Index, F32, F16, BF16, I32 };

std::string_view name_of(Scalar scalar);
int size_of(Scalar scalar);

/// Vectors are explicit. Only F32 and Bool values have more than one lane.
struct Type {
  Scalar scalar = Scalar::Void;
  int lanes = 1;

  auto operator<=>(const Type&) const = default;
};

constexpr Type kIndex{Scalar::Index, 1};
constexpr Type f32(int lanes = 1) { return {Scalar::F32, lanes}; }

/// What each instruction means; a, b and c are its operands. Arithmetic works lane by lane on equal types.
///
/// Index is a signed integer wide enough for any offset, and never overflows. F32 follows IEEE 754, rounding to
/// nearest, except that subnormals may be flushed. Nothing is reassociated, and NaN and infinity are ordinary values.
enum class Op : uint8_t {
  // Pure: these depend on their operands alone, and may be moved or shared freely.
  Constant,  ///< `integer` or `real`, in every lane.
  Argument,  ///< The launch's scalar number `integer`.
  Task,      ///< Which task this is. Tasks run in any order, and no two touch the same element unless both only read.
  Iota,      ///< F32 lanes 0, 1, 2, ...
  Add,
  Subtract,
  Multiply,
  Divide,       ///< For Index, b > 0, and the result is rounded down. It is unspecified if a < 0.
  Remainder,    ///< Index only, on the same terms.
  Min,          ///< a < b ? a : b, so a NaN in b comes through.
  Max,          ///< a > b ? a : b, likewise.
  MultiplyAdd,  ///< a * b + c, rounded once or twice.
  Abs,
  Sqrt,
  Exp2,  ///< 2^a to a relative 3e-7, for a <= 126. Below -126 it is at most 2^-126.
  Less,
  And,
  Not,
  Select,   ///< a ? b : c.
  ToFloat,  ///< Index to F32.
  Splat,    ///< A scalar in every lane.
  Sum,      ///< Of the lanes, by repeatedly adding the upper half to the lower.

  // Memory. The address is element a + `integer` of `memory`; lanes are adjacent, and all must be in bounds.
  Load,
  Store,     ///< Writes b.
  Prefetch,  ///< A hint that the address will be read soon. It may be out of bounds.

  // Variables stand for registers that loops and branches change.
  Variable,  ///< Declares one, holding a.
  Get,       ///< The value of variable a.
  Set,       ///< Makes variable a hold b.

  // Control. Values made in a body are not visible after it.
  For,  ///< Runs `body` for its own value = a, a + `integer`, ... while that is below b.
  If,   ///< Runs `body` if a.
};

std::string_view name_of(Op op);
constexpr bool is_pure(Op op) { return op <= Op::Sum; }

/// An instruction, and the value that it makes.
using ValueId = int32_t;
constexpr ValueId kNoValue = -1;
using Block = std::vector<ValueId>;

struct Instruction {
  Op op = Op::Constant;
  Type type;
  std::array<ValueId, 3> operands{kNoValue, kNoValue, kNoValue};
  int64_t integer = 0;
  float real = 0;
  int memory = -1;
  Block body;
};

enum class Space : uint8_t {
  Input,    ///< A buffer of the launch, only read.
  Output,   ///< A buffer of the launch, written.
  Scratch,  ///< The task's own, undefined at its start.
};

struct Memory {
  std::string name;
  Space space = Space::Input;
  Scalar element = Scalar::F32;
  /// Of scratch memory.
  int64_t elements = 0;
};

/// The code of one task. Channels and tiles are constants in it; sizes arrive as arguments.
struct Kernel {
  /// For people, and no part of its identity.
  std::string name;
  /// A launch gives the buffers in this order, leaving out scratch.
  std::vector<Memory> memories;
  std::vector<std::string> arguments;
  std::vector<Instruction> instructions;
  Block body;

  const Instruction& operator[](ValueId id) const { return instructions[id]; }
};

/// Equal for kernels that are the same but for their names.
Hash fingerprint(const Kernel& kernel);
/// What dumps call the kernel's files, without an extension. Kernels that share a name differ in this.
std::string dump_name(const Kernel& kernel);

}  // namespace sfumato::kernel
