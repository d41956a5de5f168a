#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/matrix_atom.h"

namespace sfumato::kernel {

/// F16, BF16 and I32 exist only in memory: loads widen them to F32 and Index. I8 and U8 exist only in a CPU's scratch
/// memory, as the factors of its atom: what is stored there must be in their range, or else NaN, which is lost.
///
/// Left, Right and Sums are fragments: the three matrices of the kernel's atom, each held by a whole subgroup.
enum class Scalar : uint8_t { Void, Bool, Index, F32, F16, BF16, I32, Left, Right, Sums, I8, U8 };

std::string_view name_of(Scalar scalar);
constexpr bool is_fragment(Scalar scalar) { return scalar >= Scalar::Left && scalar <= Scalar::Sums; }
constexpr bool is_byte(Scalar scalar) { return scalar == Scalar::I8 || scalar == Scalar::U8; }
// For the types that exist in memory.
int size_of(Scalar scalar);
Scalar scalar_of(DType dtype);
DType dtype_of(Scalar scalar);

/// Vectors are explicit. Only F32 and Bool values have more than one lane, and on a GPU at most four.
struct Type {
  Scalar scalar = Scalar::Void;
  int lanes = 1;

  auto operator<=>(const Type&) const = default;
};

constexpr Type kIndex{Scalar::Index, 1};
constexpr Type f32(int lanes = 1) { return {Scalar::F32, lanes}; }

/// What each instruction means; a, b and c are its operands. Arithmetic works lane by lane on equal types.
///
/// Index is a signed integer, of 64 bits on a CPU and 32 on a GPU, and never overflows. F32 follows IEEE 754, rounding
/// to nearest, except that subnormals may be flushed, and that a GPU's Divide, Sqrt and Exp2 are as exact as its API
/// promises. Nothing is reassociated, and NaN and infinity are ordinary values.
enum class Op : uint8_t {
  // Pure: these depend on their operands alone, and may be moved or shared freely.
  Constant,  ///< `integer` or `real`, in every lane. Sums can only be zero.
  Argument,  ///< The launch's scalar number `integer`.
  Task,      ///< Which task this is. Tasks run in any order, and no two touch the same element unless both only read.
  Thread,    ///< Which of the task's threads this is. Subgroups are runs of adjacent threads.
  Iota,      ///< F32 lanes 0, 1, 2, ...
  Add,
  Subtract,
  Multiply,
  Divide,       ///< For Index, b > 0, and the result is rounded down. It is unspecified if a < 0.
  Remainder,    ///< Index only, on the same terms.
  Min,          ///< a < b ? a : b, so a NaN in b comes through. One in a may too.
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
  Extract,  ///< The lanes of a from `integer` on.
  Join,     ///< The lanes of a, then as many of b; or, if `integer` is 1, one of each in turn.
  /// Of the lanes, by repeatedly adding the upper half to the lower. If `integer` is 1, a CPU takes their Max instead.
  Sum,

  // Memory. The address is element a + `integer` of `memory`; lanes are adjacent, and all must be in bounds. On a
  // GPU the address is a multiple of the lanes.
  Load,
  Store,     ///< Writes b, rounded to nearest.
  Prefetch,  ///< A hint to a CPU that the address will be read soon. It may be out of bounds.
  /// Begins to copy the type's lanes, 4, 8 or 16 bytes, into shared memory from element b of the buffer `source`,
  /// which has the same type. If c is given and false, it copies zeros, and b may be out of bounds.
  Copy,

  // Collective: all the threads of a task come to one of these, or none does.
  Barrier,       ///< What any thread did to shared memory before is ordered before what any does after.
  CommitCopies,  ///< Closes a group of each thread's copies.
  AwaitCopies,   ///< Each thread's closed groups, but for the latest `integer`, count as written by it from here.
  ShuffleXor,    ///< The scalar F32 a of thread number Thread ^ `integer`, which is in the same subgroup.
  // A fragment's lines are b elements apart, a constant. On a GPU its address is in shared memory and the same
  // throughout a subgroup, and each line starts on 16 bytes.
  /// A Left or Right, a line for each row. A CPU can load Sums too, unless they are integers, and its Right has a line
  /// for each `weave` rows, with an element of each in turn.
  LoadFragment,
  LoadTransposed,     ///< A Right, a line for each column.
  StoreFragment,      ///< Writes the Sums c as F32, a line for each row. For an opaque atom.
  MatrixMultiplyAdd,  ///< Left a times Right b, plus Sums c, added in any order.
  /// The four of Sums a that this thread holds, for an atom of known layout. The subgroup's thread 4g + t has columns
  /// 2t and 2t + 1 of row g, then of row g + 8.
  Unpack,
  Pack,  ///< The reverse: Sums from a; or a Left, rounded, whose first eight columns are a and the others b.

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
constexpr bool is_collective(Op op) { return op >= Op::Barrier && op <= Op::Pack; }

/// What a Load of an I32 buffer takes its words to be made of, from the lowest bits up: signed integers, or floats.
/// The address then counts those, and is a multiple of the lanes or starts a word. The result is F32, exactly. On a GPU
/// the lanes lie within one word.
enum class Field : uint8_t { Whole, I4, I8, F16 };

constexpr int bits_of(Field field) { return field == Field::Whole ? 32 : 2 << static_cast<int>(field); }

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
  int source = -1;
  Field field = Field::Whole;
};

enum class Space : uint8_t {
  Input,    ///< A buffer of the launch, only read.
  Output,   ///< A buffer of the launch, written.
  Scratch,  ///< A CPU task's own, undefined at its start.
  Shared,   ///< Likewise, among the threads of a GPU's task. It starts on 16 bytes.
};

constexpr bool is_buffer(Space space) { return space <= Space::Output; }

struct Memory {
  std::string name;
  Space space = Space::Input;
  Scalar element = Scalar::F32;
  /// Of scratch and shared memory.
  int64_t elements = 0;
};

/// On a GPU a task is a group of threads, each of which runs the kernel's code.
struct Group {
  int threads = 1;
  /// If it uses fragments.
  std::optional<MatrixAtom> atom;
};

/// The code of one task. Channels and tiles are constants in it; sizes arrive as arguments.
struct Kernel {
  /// For people, and no part of its identity.
  std::string name;
  /// A launch gives the buffers in this order, leaving out the other memories.
  std::vector<Memory> memories;
  std::vector<std::string> arguments;
  std::vector<Instruction> instructions;
  Block body;
  std::optional<Group> group;
  /// If it has no group, but uses fragments.
  std::optional<MatrixAtom> cpu_atom;

  const Instruction& operator[](ValueId id) const { return instructions[id]; }
  std::optional<MatrixAtom> atom() const { return group ? group->atom : cpu_atom; }
  int buffer_count() const;
  /// With each memory rounded up to 16 bytes.
  int64_t shared_bytes() const;
};

/// Equal for kernels that are the same but for their names.
Hash fingerprint(const Kernel& kernel);
/// What dumps call the kernel's files, without an extension. Kernels that share a name differ in this.
std::string dump_name(const Kernel& kernel);

}  // namespace sfumato::kernel
