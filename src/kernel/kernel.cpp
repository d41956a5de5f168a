#include "kernel/kernel.h"

#include <bit>

namespace sfumato::kernel {

std::string_view name_of(Scalar scalar) {
  constexpr auto kNames = std::to_array<std::string_view>({"void", "bool", "index", "f32", "f16", "bf16", "i32"});
  return kNames[static_cast<size_t>(scalar)];
}

int size_of(Scalar scalar) { return scalar == Scalar::F16 || scalar == Scalar::BF16 ? 2 : 4; }

std::string_view name_of(Op op) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"constant",  "argument", "task",   "iota",         "add",   "subtract", "multiply", "divide",
       "remainder", "min",      "max",    "multiply_add", "abs",   "sqrt",     "exp2",     "less",
       "and",       "not",      "select", "to_float",     "splat", "sum",      "load",     "store",
       "prefetch",  "variable", "get",    "set",          "for",   "if"});
  static_assert(kNames.size() == static_cast<size_t>(Op::If) + 1);
  return kNames[static_cast<size_t>(op)];
}

Hash fingerprint(const Kernel& kernel) {
  std::vector<int64_t> words;
  const auto put = [&](auto... values) { (words.push_back(static_cast<int64_t>(values)), ...); };
  const auto put_block = [&](const Block& block) {
    put(block.size());
    words.insert(words.end(), block.begin(), block.end());
  };
  put(kernel.memories.size(), kernel.arguments.size());
  for (const Memory& memory : kernel.memories) put(memory.space, memory.element, memory.elements);
  put_block(kernel.body);
  for (const Instruction& instruction : kernel.instructions) {
    const auto [a, b, c] = instruction.operands;
    put(instruction.op, instruction.type.scalar, instruction.type.lanes, a, b, c, instruction.integer,
        std::bit_cast<uint32_t>(instruction.real), instruction.memory);
    put_block(instruction.body);
  }
  return hash_of(std::as_bytes(std::span(words)));
}

std::string dump_name(const Kernel& kernel) {
  return "kernels/" + kernel.name + "-" + fingerprint(kernel).hex().substr(0, 8);
}

}  // namespace sfumato::kernel
