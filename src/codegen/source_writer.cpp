#include "codegen/source_writer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace sfumato::codegen {

using kernel::Instruction;
using kernel::kIndex;
using kernel::kNoValue;
using kernel::Op;
using kernel::Type;

namespace {

bool is_printed_in_place(const Instruction& value) {
  const Op op = value.op;
  return (op <= Op::Iota && !is_fragment(value.type.scalar)) || op == Op::Splat || op == Op::Extract || op == Op::Join;
}

/// The prefix keeps it clear of every language's keywords.
std::string identifier(std::string_view prefix, std::string name) {
  std::ranges::replace(name, '.', '_');
  return name.insert(0, prefix);
}

}  // namespace

void SourceWriter::line(std::string_view text) { text_.append(text.empty() ? 0 : indent_, ' ').append(text) += '\n'; }

void SourceWriter::braced(std::string_view opening, const std::function<void()>& body, std::string_view closing) {
  line(fmt::format("{}{}{{", opening, opening.empty() ? "" : " "));
  indent_ += 2;
  body();
  indent_ -= 2;
  line(closing);
}

std::string SourceWriter::value(ValueId id) const {
  if (!is_printed_in_place(kernel_[id])) return fmt::format("v{}", id);
  return by_lane(kernel_[id].type, [&](int index) { return lane(id, index); });
}

std::string SourceWriter::lane(ValueId id, int index) const {
  const Instruction& made = kernel_[id];
  const int half = made.type.lanes / 2;
  switch (made.op) {
    case Op::Constant: return literal(id);
    case Op::Argument: return argument_name(made.integer);
    case Op::Task: return "task";
    case Op::Thread: return "thread_index";
    case Op::Iota: return fmt::format("{}.0f", index);
    case Op::Splat: return lane(made.operands[0], 0);
    case Op::Extract: return lane(made.operands[0], static_cast<int>(made.integer) + index);
    case Op::Join: return lane(made.operands[index / half], index % half);
    default: return half == 0 ? fmt::format("v{}", id) : fmt::format("v{}.{}", id, "xyzw"[index]);
  }
}

std::string SourceWriter::element_index(ValueId id) const {
  const int64_t offset = kernel_[id].integer;
  return offset == 0 ? operand(id, 0)
                     : fmt::format("({} {} {})", operand(id, 0), offset < 0 ? '-' : '+', std::abs(offset));
}

std::string SourceWriter::by_lane(Type type, const std::function<std::string(int)>& make_lane) const {
  std::string lanes = make_lane(0);
  for (int index = 1; index < type.lanes; ++index) lanes += ", " + make_lane(index);
  return type.lanes == 1 ? lanes : construct(type, lanes);
}

void SourceWriter::define(ValueId id, std::string_view initial) {
  line(fmt::format("{} = {};", declaration(kernel_[id].type, value(id), kernel_[id].op == Op::Variable), initial));
}

std::string SourceWriter::memory_name(int memory) const { return identifier("m_", kernel_.memories[memory].name); }

std::string SourceWriter::argument_name(int64_t argument) const {
  return identifier("a_", kernel_.arguments[argument]);
}

bool SourceWriter::uses(Op op) const { return std::ranges::count(kernel_.instructions, op, &Instruction::op) > 0; }

bool SourceWriter::uses(kernel::Field field) const {
  return std::ranges::count(kernel_.instructions, field, &Instruction::field) > 0;
}

std::string SourceWriter::word_at(int memory, std::string_view index) const {
  return fmt::format("{}[{}]", memory_name(memory), index);
}

std::string SourceWriter::literal(ValueId id) const {
  const Instruction& constant = kernel_[id];
  const bool is_index = constant.type == kIndex;
  const std::string digits = is_index ? fmt::format("{}", constant.integer) : fmt::format("{:#}f", constant.real);
  return digits.starts_with('-') ? "(" + digits + ")" : digits;
}

std::string SourceWriter::declaration(Type type, std::string_view name, bool is_variable) const {
  return fmt::format("{}{} {}", is_variable ? "" : "const ", type_name(type), name);
}

std::string SourceWriter::construct(Type type, std::string_view lanes) const {
  return fmt::format("{}({})", type_name(type), lanes);
}

std::string SourceWriter::convert(std::string_view type, std::string_view scalar) const {
  return fmt::format("{}({})", type, scalar);
}

std::string SourceWriter::choose(std::string_view condition, std::string_view chosen,
                                 std::string_view otherwise) const {
  return fmt::format("{} ? {} : {}", condition, chosen, otherwise);
}

std::string SourceWriter::function_name(Op op) const {
  return op == Op::MultiplyAdd ? "fma" : std::string(name_of(op));
}

std::string SourceWriter::arithmetic(Op op, std::span<const std::string> operands) const {
  const auto infix = [&](char sign) { return fmt::format("{} {} {}", operands[0], sign, operands[1]); };
  switch (op) {
    case Op::Add: return infix('+');
    case Op::Subtract: return infix('-');
    case Op::Multiply: return infix('*');
    case Op::Divide: return infix('/');
    case Op::MultiplyAdd:
      return fmt::format("{}({}, {}, {})", function_name(op), operands[0], operands[1], operands[2]);
    case Op::Abs:
    case Op::Sqrt:
    case Op::Exp2: return fmt::format("{}({})", function_name(op), operands[0]);
    default: return {};
  }
}

std::string SourceWriter::lane_expression(ValueId id, int index) const {
  const Instruction& instruction = kernel_[id];
  const Op op = instruction.op;
  std::array<std::string, 3> lanes;
  for (size_t i = 0; i < lanes.size() && instruction.operands[i] != kNoValue; ++i) {
    lanes[i] = lane(instruction.operands[i], index);
  }
  const auto& [a, b, c] = lanes;
  // No dividend that matters is negative, and unsigned division by a power of two is a shift.
  if (instruction.type == kIndex && (op == Op::Divide || op == Op::Remainder)) {
    return convert(type_name(kIndex), fmt::format("{} {} {}", convert(unsigned_name(), a), op == Op::Divide ? '/' : '%',
                                                  convert(unsigned_name(), b)));
  }
  switch (op) {
    // The languages' own min and max may drop a NaN.
    case Op::Min: return choose(fmt::format("({} < {})", a, b), a, b);
    case Op::Max: return choose(fmt::format("({} > {})", a, b), a, b);
    case Op::Less: return fmt::format("({} < {})", a, b);
    case Op::And: return fmt::format("{} && {}", a, b);
    case Op::Not: return "!" + a;
    case Op::Select: return choose(a, b, c);
    case Op::ToFloat: return convert(type_name(kernel::f32()), a);
    case Op::Sum: {
      const auto of = [&](int i) { return lane(instruction.operands[0], i); };
      if (kernel_[instruction.operands[0]].type.lanes == 2) return fmt::format("{} + {}", of(0), of(1));
      return fmt::format("({} + {}) + ({} + {})", of(0), of(2), of(1), of(3));
    }
    default: {
      std::string text = arithmetic(op, lanes);
      ensure(!text.empty(), "kernel '{}' has a {}, which this language lacks", kernel_.name, name_of(op));
      return text;
    }
  }
}

std::string SourceWriter::expression(ValueId id) const {
  const Instruction& instruction = kernel_[id];
  if (instruction.op == Op::Variable || instruction.op == Op::Get) return operand(id, 0);
  if (instruction.type.lanes > 1 && has_vector_arithmetic()) {
    std::array<std::string, 3> operands;
    for (int i = 0; i < 3 && instruction.operands[i] != kNoValue; ++i) operands[i] = operand(id, i);
    if (std::string text = arithmetic(instruction.op, operands); !text.empty()) return text;
  }
  return by_lane(instruction.type, [&](int index) { return lane_expression(id, index); });
}

void SourceWriter::write_instruction(ValueId id) {
  const Instruction& instruction = kernel_[id];
  const auto body = [&] { write_block(instruction.body); };
  switch (instruction.op) {
    case Op::Set: return line(fmt::format("{} = {};", operand(id, 0), operand(id, 1)));
    case Op::If: return braced(fmt::format("if ({})", operand(id, 0)), body);
    case Op::For:
      return braced(fmt::format("for ({0} = {1}; {2} < {3}; {2} += {4})", declaration(kIndex, value(id), true),
                                operand(id, 0), value(id), operand(id, 1), instruction.integer),
                    body);
    default: return define(id, expression(id));
  }
}

void SourceWriter::write_block(const kernel::Block& block) {
  for (const ValueId id : block) {
    if (kernel_[id].field != kernel::Field::Whole) {
      write_field_load(id);
    } else if (!is_printed_in_place(kernel_[id])) {
      write_instruction(id);
    }
  }
}

void SourceWriter::write_field_load(ValueId id) {
  const Instruction& load = kernel_[id];
  const int bits = bits_of(load.field);
  const int in_word = 32 / bits;
  const std::string index = convert(unsigned_name(), element_index(id));
  const std::string word = fmt::format("w{}", id);
  line(fmt::format("{} = {};", declaration(kIndex, word, false),
                   word_at(load.memory, fmt::format("{} / {}u", index, in_word))));

  std::string fields = convert(unsigned_name(), word);
  if (load.type.lanes < in_word) fields = fmt::format("({} >> ({} % {}u * {}u))", fields, index, in_word, bits);
  const auto field_of = [&](int lane) {
    if (load.field == kernel::Field::F16) return widen_field(lane == 0 ? fields : fields + " >> 16u");
    // To the top and back, which spreads its sign.
    const std::string top = convert(type_name(kIndex), fmt::format("{} << {}u", fields, 32 - (lane + 1) * bits));
    return convert(type_name(kernel::f32()), fmt::format("{} >> {}u", top, 32 - bits));
  };
  define(id, by_lane(load.type, field_of));
}

int narrowest_access(const kernel::Kernel& kernel, int memory) {
  int lanes = 16 / size_of(kernel.memories[memory].element);
  for (const Instruction& access : kernel.instructions) {
    if (access.memory != memory && access.source != memory) continue;
    if (access.field != kernel::Field::Whole) return 1;
    if (access.op == Op::Load || access.op == Op::Copy) lanes = std::min(lanes, access.type.lanes);
    if (access.op == Op::Store) lanes = std::min(lanes, kernel[access.operands[1]].type.lanes);
  }
  return lanes;
}

}  // namespace sfumato::codegen
