#include "kernel/kernel.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/shape.h"

namespace sfumato::kernel {

std::string_view name_of(Scalar scalar) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"void", "bool", "index", "f32", "f16", "bf16", "i32", "left", "right", "sums", "i8", "u8"});
  return kNames[static_cast<size_t>(scalar)];
}

int size_of(Scalar scalar) { return is_byte(scalar) ? 1 : scalar == Scalar::F16 || scalar == Scalar::BF16 ? 2 : 4; }

Scalar scalar_of(DType dtype) {
  switch (dtype) {
    case DType::F32: return Scalar::F32;
    case DType::F16: return Scalar::F16;
    case DType::BF16: return Scalar::BF16;
    case DType::I32: return Scalar::I32;
    case DType::I8: return Scalar::I8;
    case DType::U8: return Scalar::U8;
    default: fail(Fault::Internal, "kernels cannot read {}", name_of(dtype));
  }
}

DType dtype_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::F32: return DType::F32;
    case Scalar::F16: return DType::F16;
    case Scalar::BF16: return DType::BF16;
    case Scalar::I32: return DType::I32;
    case Scalar::I8: return DType::I8;
    case Scalar::U8: return DType::U8;
    default: fail(Fault::Internal, "{} does not exist in memory", name_of(scalar));
  }
}

std::string_view name_of(Op op) {
  constexpr auto kNames = std::to_array<std::string_view>({"constant",
                                                           "argument",
                                                           "task",
                                                           "thread",
                                                           "iota",
                                                           "add",
                                                           "subtract",
                                                           "multiply",
                                                           "divide",
                                                           "remainder",
                                                           "min",
                                                           "max",
                                                           "multiply_add",
                                                           "abs",
                                                           "sqrt",
                                                           "exp2",
                                                           "less",
                                                           "and",
                                                           "not",
                                                           "select",
                                                           "to_float",
                                                           "splat",
                                                           "extract",
                                                           "join",
                                                           "sum",
                                                           "load",
                                                           "store",
                                                           "prefetch",
                                                           "copy",
                                                           "barrier",
                                                           "commit_copies",
                                                           "await_copies",
                                                           "shuffle_xor",
                                                           "load_fragment",
                                                           "load_transposed",
                                                           "store_fragment",
                                                           "matrix_multiply_add",
                                                           "unpack",
                                                           "pack",
                                                           "variable",
                                                           "get",
                                                           "set",
                                                           "for",
                                                           "if"});
  static_assert(kNames.size() == static_cast<size_t>(Op::If) + 1);
  return kNames[static_cast<size_t>(op)];
}

int Kernel::buffer_count() const {
  return static_cast<int>(std::ranges::count_if(memories, is_buffer, &Memory::space));
}

int64_t Kernel::shared_bytes() const {
  int64_t bytes = 0;
  for (const Memory& memory : memories) {
    if (memory.space == Space::Shared) bytes += round_up(memory.elements * size_of(memory.element), 16);
  }
  return bytes;
}

Hash fingerprint(const Kernel& kernel) {
  std::vector<int64_t> words;
  const auto put = [&](auto... values) { (words.push_back(static_cast<int64_t>(values)), ...); };
  const auto put_block = [&](const Block& block) {
    put(block.size());
    words.insert(words.end(), block.begin(), block.end());
  };
  const MatrixAtom atom = kernel.atom().value_or(MatrixAtom{});
  put(kernel.group ? kernel.group->threads : 0, atom.rows, atom.columns, atom.depth, atom.factors, atom.threads);
  put(kernel.memories.size(), kernel.arguments.size());
  for (const Memory& memory : kernel.memories) put(memory.space, memory.element, memory.elements);
  put_block(kernel.body);
  for (const Instruction& instruction : kernel.instructions) {
    const auto [a, b, c] = instruction.operands;
    put(instruction.op, instruction.type.scalar, instruction.type.lanes, a, b, c, instruction.integer,
        std::bit_cast<uint32_t>(instruction.real), instruction.memory, instruction.source);
    // Only then, so that packages from before there were fields still find their kernels.
    if (instruction.field != Field::Whole) put(-1, instruction.field);
    put_block(instruction.body);
  }
  return hash_of(std::as_bytes(std::span(words)));
}

std::string dump_name(const Kernel& kernel) {
  return "kernels/" + kernel.name + "-" + fingerprint(kernel).hex().substr(0, 8);
}

}  // namespace sfumato::kernel
