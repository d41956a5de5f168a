#include "kernel/verifier.h"

#include <bit>

#include "base/error.h"
#include "kernel/printer.h"

namespace sfumato::kernel {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), visible_(kernel.instructions.size()) {}

  void check_block(const Block& block) {
    for (const ValueId id : block) {
      const Instruction& instruction = kernel_[id];
      require(operands_are_usable(instruction), id, "an operand is out of scope, or is a bare variable");
      require(std::has_single_bit(static_cast<unsigned>(instruction.type.lanes)), id, "lanes are not a power of two");
      require(types_agree(instruction), id, "types do not agree");
      visible_[id] = true;
      check_block(instruction.body);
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

  bool types_agree(const Instruction& instruction) const {
    const auto type_of = [&](ValueId id) { return id == kNoValue ? Type{} : kernel_[id].type; };
    const Type a = type_of(instruction.operands[0]);
    const Type b = type_of(instruction.operands[1]);
    const Type c = type_of(instruction.operands[2]);
    const Type type = instruction.type;
    const Type mask{Scalar::Bool, type.lanes};
    const bool real = type.scalar == Scalar::F32;
    const auto memory = [&]() -> const Memory& { return kernel_.memories[instruction.memory]; };
    switch (instruction.op) {
      case Op::Constant: return real || type == kIndex;
      case Op::Argument: return type == kIndex && instruction.integer < std::ssize(kernel_.arguments);
      case Op::Task: return type == kIndex;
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
      case Op::Select: return a == mask && b == type && c == type;
      case Op::ToFloat: return type == f32() && a == kIndex;
      case Op::Splat: return (real || type == mask) && a == Type{type.scalar, 1};
      case Op::Sum: return type == f32() && a.scalar == Scalar::F32;
      case Op::Load:
        return a == kIndex && memory().space != Space::Output &&
               (memory().element == Scalar::I32 ? type == kIndex : real);
      case Op::Store:
        return a == kIndex && memory().space != Space::Input && memory().element == Scalar::F32 &&
               b.scalar == Scalar::F32;
      case Op::Prefetch: return a == kIndex;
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
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check_block(kernel.body); }

}  // namespace sfumato::kernel
