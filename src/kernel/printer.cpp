#include "kernel/printer.h"

#include <fmt/core.h>

namespace sfumato::kernel {
namespace {

std::string print_type(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.scalar)) : fmt::format("{}x{}", name_of(type.scalar), type.lanes);
}

/// Constants and arguments read better in place than as numbered values.
bool is_printed_in_place(Op op) {
  return op == Op::Constant || op == Op::Argument || op == Op::Task || op == Op::Thread;
}

std::string print_operand(const Kernel& kernel, ValueId id) {
  const Instruction& value = kernel[id];
  if (value.op == Op::Argument) return kernel.arguments[value.integer];
  if (value.op == Op::Task || value.op == Op::Thread) return std::string(name_of(value.op));
  if (value.op != Op::Constant) return fmt::format("%{}", id);
  return value.type.scalar == Scalar::F32 ? fmt::format("{:#}", value.real) : fmt::format("{}", value.integer);
}

void print_block(const Kernel& kernel, const Block& block, size_t indent, std::string& text) {
  for (const ValueId id : block) {
    const Op op = kernel[id].op;
    if (is_printed_in_place(op)) continue;
    text += std::string(indent, ' ') + print_instruction(kernel, id);
    if (op == Op::For || op == Op::If) {
      text += " {\n";
      print_block(kernel, kernel[id].body, indent + 2, text);
      text += std::string(indent, ' ') + "}";
    }
    text += '\n';
  }
}

}  // namespace

std::string print_instruction(const Kernel& kernel, ValueId id) {
  const Instruction& instruction = kernel[id];
  const auto operand = [&](int index) { return print_operand(kernel, instruction.operands[index]); };
  if (instruction.op == Op::For) {
    return fmt::format("for %{} from {} below {} step {}", id, operand(0), operand(1), instruction.integer);
  }
  std::string text(instruction.op == Op::Join && instruction.integer == 1 ? "weave" : name_of(instruction.op));
  if (instruction.op == Op::Sum && instruction.integer == 1) text = "largest";
  constexpr auto kFields = std::to_array<std::string_view>({"", "_i4", "_i8", "_f16"});
  text += kFields[static_cast<size_t>(instruction.field)];
  for (int index = 0; index < 3 && instruction.operands[index] != kNoValue; ++index) {
    text += index == 0 ? " " : ", ";
    if (index == 0 && instruction.memory >= 0) {
      text += fmt::format("{}[{}{}]", kernel.memories[instruction.memory].name, operand(0),
                          instruction.integer != 0 ? fmt::format(" + {}", instruction.integer) : "");
    } else if (index == 1 && instruction.source >= 0) {
      text += fmt::format("{}[{}] x{}", kernel.memories[instruction.source].name, operand(1), instruction.type.lanes);
    } else {
      text += operand(index);
    }
  }
  if (instruction.op == Op::Extract || instruction.op == Op::ShuffleXor || instruction.op == Op::AwaitCopies) {
    text += fmt::format(" #{}", instruction.integer);
  }
  if (instruction.type.scalar == Scalar::Void) return text;
  return fmt::format("%{} = {} : {}", id, text, print_type(instruction.type));
}

std::string print(const Kernel& kernel) {
  std::string text = fmt::format("kernel {} {{\n", kernel.name);
  if (kernel.group) text += fmt::format("  threads {}\n", kernel.group->threads);
  if (const std::optional<MatrixAtom> atom = kernel.atom()) {
    text += fmt::format("  atom {}x{}x{} : {}\n", atom->rows, atom->columns, atom->depth,
                        name_of(scalar_of(atom->factors)));
  }
  constexpr auto kSpaces = std::to_array<std::string_view>({"input", "output", "scratch", "shared"});
  for (const Memory& memory : kernel.memories) {
    text += fmt::format("  {} {} : {}[{}]\n", kSpaces[static_cast<size_t>(memory.space)], memory.name,
                        name_of(memory.element), is_buffer(memory.space) ? "" : std::to_string(memory.elements));
  }
  for (const std::string& argument : kernel.arguments) text += fmt::format("  argument {}\n", argument);
  print_block(kernel, kernel.body, 2, text);
  return text + "}\n";
}

}  // namespace sfumato::kernel
