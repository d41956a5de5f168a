#include "kernel/verifier.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "kernel/printer.h"

namespace sfumato::kernel {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : kernel_(kernel), visible_(kernel.instructions.size()), varies_(kernel.instructions.size()) {}

  /// `diverged` is whether some threads may run the block and others not.
  void check_block(const Block& block, bool diverged) {
    for (const ValueId id : block) {
      const Instruction& instruction = kernel_[id];
      require(operands_are_usable(instruction), id, "an operand is out of scope, or is a bare variable");
      require(std::has_single_bit(static_cast<unsigned>(instruction.type.lanes)), id, "lanes are not a power of two");
      require(suits_machine(instruction), id,
              kernel_.group ? "this GPU kernel has no such op" : "a CPU has no such op");
      require(types_agree(instruction), id, "types do not agree");
      const bool collective =
          is_collective(instruction.op) || (instruction.op == Op::Set && holds_fragment(instruction));
      require(!diverged || !collective, id, "not every thread is sure to come here");
      visible_[id] = true;
      varies_[id] = varies(instruction);
      check_block(instruction.body, diverged || varies_[id]);
      visible_[id] = instruction.op != Op::For;
    }
    for (const ValueId id : block) visible_[id] = false;
  }

 private:
  void require(bool holds, ValueId id, std::string_view rule) const {
    if (!holds) fail(Fault::Internal, "in kernel '{}', {}: {}", kernel_.name, rule, print_instruction(kernel_, id));
  }

  bool operands_are_usable(const Instruction& instruction) const {
    for (size_t index = 0; index < instruction.operands.size(); ++index) {
      const ValueId operand = instruction.operands[index];
      if (operand == kNoValue) continue;
      const bool names_variable = index == 0 && (instruction.op == Op::Get || instruction.op == Op::Set);
      if (!visible_[operand] || (kernel_[operand].op == Op::Variable) != names_variable) return false;
    }
    return true;
  }

  bool holds_fragment(const Instruction& set) const { return is_fragment(kernel_[set.operands[0]].type.scalar); }

  /// Whether threads may disagree on the value, or on a loop's or branch's course. As in WGSL, this is conservative.
  bool varies(const Instruction& instruction) const {
    const Op op = instruction.op;
    if (op == Op::Thread || (!is_pure(op) && op != Op::For && op != Op::If)) return true;
    return std::ranges::any_of(instruction.operands, [&](ValueId id) { return id != kNoValue && varies_[id]; });
  }

  bool suits_machine(const Instruction& instruction) const {
    const Op op = instruction.op;
    const Space space = instruction.memory < 0 ? Space::Input : kernel_.memories[instruction.memory].space;
    const bool weaves = op == Op::Join && instruction.integer == 1;
    if (!kernel_.group) {
      const Scalar stored = op == Op::Store ? kernel_.memories[instruction.memory].element : Scalar::F32;
      const bool is_for_atom = op == Op::LoadFragment || op == Op::StoreFragment || op == Op::MatrixMultiplyAdd ||
                               weaves || stored == Scalar::BF16 || is_byte(stored) ||
                               is_fragment(instruction.type.scalar);
      if (is_for_atom && !kernel_.cpu_atom) return false;
      if (op == Op::LoadTransposed || op == Op::Pack || space == Space::Shared || stored == Scalar::F16) return false;
      return is_for_atom ||
             (!is_collective(op) && op != Op::Thread && op != Op::Extract && op != Op::Join && op != Op::Copy);
    }
    if (op == Op::Sum && instruction.integer == 1) return false;
    if (weaves || (op == Op::LoadFragment && instruction.type.scalar == Scalar::Sums)) return false;
    if (op == Op::Prefetch || space == Space::Scratch || (instruction.type.lanes > 4 && op != Op::Copy)) return false;
    const std::optional<MatrixAtom>& atom = kernel_.group->atom;
    if (op == Op::Unpack || op == Op::Pack) return atom && atom->known_layout;
    if (op == Op::StoreFragment) return atom && !atom->known_layout;
    return !is_fragment(instruction.type.scalar) || (atom && kernel_.group->threads % atom->threads == 0);
  }

  bool types_agree(const Instruction& instruction) const {
    const auto type_of = [&](ValueId id) { return id == kNoValue ? Type{} : kernel_[id].type; };
    const Type a = type_of(instruction.operands[0]);
    const Type b = type_of(instruction.operands[1]);
    const Type c = type_of(instruction.operands[2]);
    const Type type = instruction.type;
    const Type mask{Scalar::Bool, type.lanes};
    const bool real = type.scalar == Scalar::F32;
    const auto memory = [&]() -> const Memory& { return kernel_.memories[instruction.memory]; };
    const auto addresses_fragment_of = [&](Scalar element) {
      return a == kIndex && b == kIndex && kernel_[instruction.operands[1]].op == Op::Constant &&
             memory().element == element &&
             (memory().space == (kernel_.group ? Space::Shared : Space::Scratch) ||
              (!kernel_.group && type.scalar == Scalar::Left && memory().space == Space::Input));
    };
    constexpr Type kLeft{Scalar::Left};
    constexpr Type kRight{Scalar::Right};
    constexpr Type kSums{Scalar::Sums};
    switch (instruction.op) {
      case Op::Constant: return real || type == kIndex || (type == kSums && instruction.real == 0);
      case Op::Argument: return type == kIndex && instruction.integer < std::ssize(kernel_.arguments);
      case Op::Task:
      case Op::Thread: return type == kIndex;
      case Op::Iota: return real;
      case Op::Add:
      case Op::Subtract:
      case Op::Multiply:
      case Op::Divide:
      case Op::Min:
      case Op::Max: return (real || type == kIndex) && a == type && b == type;
      case Op::Remainder: return type == kIndex && a == type && b == type;
      case Op::MultiplyAdd: return real && a == type && b == type && c == type;
      case Op::Abs:
      case Op::Sqrt:
      case Op::Exp2: return real && a == type;
      case Op::Less: return type == mask && a == b && (a == f32(type.lanes) || a == kIndex);
      case Op::And: return type == mask && a == type && b == type;
      case Op::Not: return type == mask && a == type;
      case Op::Select: return a == mask && b == type && c == type && !is_fragment(type.scalar);
      case Op::ToFloat: return type == f32() && a == kIndex;
      case Op::Splat: return (real || type == mask) && a == Type{type.scalar, 1};
      case Op::Extract: return real && a.scalar == Scalar::F32 && instruction.integer + type.lanes <= a.lanes;
      case Op::Join: return real && a == f32(type.lanes / 2) && b == a;
      case Op::Sum: return type == f32() && a.scalar == Scalar::F32;
      case Op::Load:
        if (instruction.field != Field::Whole) {
          return a == kIndex && real && memory().space == Space::Input && memory().element == Scalar::I32 &&
                 (!kernel_.group || type.lanes * bits_of(instruction.field) <= bits_of(Field::Whole));
        }
        return a == kIndex && memory().space != Space::Output && !is_byte(memory().element) &&
               (memory().element == Scalar::I32 ? type == kIndex : real);
      case Op::Store:
        return a == kIndex && memory().space != Space::Input && memory().element != Scalar::I32 &&
               (!is_byte(memory().element) || memory().space == Space::Scratch) && b.scalar == Scalar::F32;
      case Op::Prefetch: return a == kIndex;
      case Op::Copy: {
        const Memory& source = kernel_.memories[instruction.source];
        const int bytes = type.lanes * size_of(source.element);
        return a == kIndex && b == kIndex && (c == Type{} || c == Type{Scalar::Bool}) && bytes >= 4 && bytes <= 16 &&
               memory().space == Space::Shared && source.space == Space::Input && source.element == memory().element;
      }
      case Op::Barrier:
      case Op::CommitCopies:
      case Op::AwaitCopies: return instruction.integer >= 0;
      case Op::ShuffleXor:
        return type == f32() && a == type &&
               kernel_.group->threads % std::bit_ceil(static_cast<unsigned>(instruction.integer) + 1) == 0;
      case Op::LoadFragment:
      case Op::LoadTransposed:
        if (type == kRight) return addresses_fragment_of(scalar_of(kernel_.atom()->right_factors()));
        if (instruction.op == Op::LoadTransposed) return false;
        if (type == kSums) return !kernel_.atom()->is_integer() && addresses_fragment_of(Scalar::F32);
        return type == kLeft && addresses_fragment_of(scalar_of(kernel_.atom()->factors));
      case Op::StoreFragment: return addresses_fragment_of(Scalar::F32) && c == kSums;
      case Op::MatrixMultiplyAdd: return type == kSums && a == kLeft && b == kRight && c == kSums;
      case Op::Unpack: return type == f32(4) && a == kSums;
      case Op::Pack: return a == f32(4) && (type == kSums ? b == Type{} : type == kLeft && b == a);
      case Op::Variable:
      case Op::Get: return a == type;
      case Op::Set: return a == b;
      case Op::For: return a == kIndex && b == kIndex && instruction.integer > 0;
      case Op::If: return a == Type{Scalar::Bool, 1};
    }
    return false;
  }

  const Kernel& kernel_;
  std::vector<bool> visible_;
  std::vector<bool> varies_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check_block(kernel.body, false); }

}  // namespace sfumato::kernel
