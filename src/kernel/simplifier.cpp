#include "kernel/simplifier.h"

#include <bit>
#include <ranges>
#include <unordered_map>

#include "kernel/arithmetic.h"

namespace sfumato::kernel {
namespace {

/// What tells one pure value from another.
using Identity = std::array<int64_t, 4>;

Identity identity_of(const Instruction& value) {
  const auto pack = [](int64_t high, int64_t low) { return high * (int64_t{1} << 32) + static_cast<uint32_t>(low); };
  const auto [a, b, c] = value.operands;
  return {pack(static_cast<int>(value.op) * 256 + static_cast<int>(value.type.scalar), value.type.lanes), pack(a, b),
          pack(c, std::bit_cast<uint32_t>(value.real)), value.integer};
}

struct IdentityHash {
  size_t operator()(const Identity& identity) const { return hash_of(std::as_bytes(std::span(identity))).low; }
};

Kernel without_code(const Kernel& kernel) {
  return {.name = kernel.name,
          .memories = kernel.memories,
          .arguments = kernel.arguments,
          .group = kernel.group,
          .cpu_atom = kernel.cpu_atom};
}

/// Copies a kernel, folding, sharing and hoisting as it goes.
class Folder {
 public:
  explicit Folder(const Kernel& source)
      : source_(source), result_(without_code(source)), copies_(source.instructions.size(), kNoValue) {}

  Kernel run() && {
    open_.emplace_back();
    copy_block(source_.body);
    result_.body = std::move(open_.back());
    return std::move(result_);
  }

 private:
  /// An index as `value + offset`; a constant has no value.
  struct Affine {
    ValueId value;
    int64_t offset;
  };

  void copy_block(const Block& block) {
    for (const ValueId id : block) {
      const Instruction& original = source_[id];
      Instruction copy{
          original.op, original.type,   original.operands, original.integer, original.real, original.memory,
          {},          original.source, original.field};
      for (ValueId& operand : copy.operands) operand = operand == kNoValue ? kNoValue : copies_[operand];
      if (copy.op == Op::For || copy.op == Op::If) {
        copy_control(id, std::move(copy));
      } else if (is_pure(copy.op)) {
        copies_[id] = fold(std::move(copy));
      } else {
        if (copy.memory >= 0) move_offset_out_of_address(copy);
        copies_[id] = place(std::move(copy), open_.size() - 1);
      }
    }
  }

  void copy_control(ValueId id, Instruction copy) {
    if (copy.op == Op::For) {
      const Affine begin = split(copy.operands[0]);
      const Affine end = split(copy.operands[1]);
      if (begin.value == end.value && end.offset - begin.offset <= copy.integer) {
        copies_[id] = copy.operands[0];
        if (begin.offset < end.offset) copy_block(source_[id].body);
        return;
      }
    }
    const ValueId owner = copies_[id] = create(std::move(copy), open_.size());
    open_.emplace_back();
    copy_block(source_[id].body);
    result_.instructions[owner].body = std::move(open_.back());
    open_.pop_back();
    open_.back().push_back(owner);
  }

  void move_offset_out_of_address(Instruction& access) {
    const Affine address = split(access.operands[0]);
    access.operands[0] = join({address.value, 0});
    access.integer += address.offset;
  }

  ValueId fold(Instruction value) {
    const auto [a, b, c] = value.operands;
    if (value.type == kIndex && value.op >= Op::Add && value.op <= Op::Max) return fold_indices(value.op, a, b);
    if (value.op == Op::Splat && result_[a].op == Op::Constant) {
      return share({.op = Op::Constant, .type = value.type, .real = result_[a].real});
    }
    return share(std::move(value));
  }

  // Constants move outwards through sums and products, where they meet and end up as address offsets.
  ValueId fold_indices(Op op, ValueId a, ValueId b) {
    const Affine left = split(a);
    const Affine right = split(b);
    if (left.value == kNoValue && right.value == kNoValue) {
      return constant(apply_to_indices(op, left.offset, right.offset));
    }
    if (op == Op::Add) {
      if (left.value == kNoValue || right.value == kNoValue) {
        return join({std::max(left.value, right.value), left.offset + right.offset});
      }
      return join({arithmetic(Op::Add, left.value, right.value), left.offset + right.offset});
    }
    if (op == Op::Multiply && left.value == kNoValue) return fold_indices(op, b, a);
    if (right.value == kNoValue) {
      const int64_t k = right.offset;
      if (op == Op::Subtract) return join({left.value, left.offset - k});
      if ((op == Op::Multiply && k == 0) || (op == Op::Remainder && k == 1)) return constant(0);
      if ((op == Op::Multiply || op == Op::Divide) && k == 1) return a;
      if (op == Op::Multiply) return join({arithmetic(op, left.value, b), left.offset * k});
    }
    return arithmetic(op, a, b);
  }

  Affine split(ValueId id) const {
    const Instruction& value = result_[id];
    if (value.op == Op::Constant) return {kNoValue, value.integer};
    if (value.op == Op::Add && result_[value.operands[1]].op == Op::Constant) {
      return {value.operands[0], result_[value.operands[1]].integer};
    }
    return {id, 0};
  }

  ValueId join(Affine index) {
    if (index.value == kNoValue) return constant(index.offset);
    return index.offset == 0 ? index.value : arithmetic(Op::Add, index.value, constant(index.offset));
  }

  ValueId constant(int64_t value) { return share({.op = Op::Constant, .type = kIndex, .integer = value}); }
  ValueId arithmetic(Op op, ValueId a, ValueId b) { return share({op, kIndex, {a, b, kNoValue}}); }

  // A value sits as far out as its operands allow, so wherever they are visible, so is it.
  ValueId share(Instruction value) {
    const auto [known, is_new] = shared_.try_emplace(identity_of(value));
    if (is_new) {
      size_t depth = 0;
      for (const ValueId operand : value.operands) {
        if (operand != kNoValue) depth = std::max(depth, depths_[operand]);
      }
      known->second = place(std::move(value), depth);
    }
    return known->second;
  }

  ValueId place(Instruction instruction, size_t depth) {
    return open_[depth].emplace_back(create(std::move(instruction), depth));
  }

  ValueId create(Instruction instruction, size_t depth) {
    result_.instructions.push_back(std::move(instruction));
    depths_.push_back(depth);
    return static_cast<ValueId>(depths_.size()) - 1;
  }

  const Kernel& source_;
  Kernel result_;
  std::vector<ValueId> copies_;
  std::vector<size_t> depths_;
  std::vector<Block> open_;
  std::unordered_map<Identity, ValueId, IdentityHash> shared_;
};

/// Walks backwards, so that every use is seen before its value. Returns whether anything in the block is needed.
bool mark_needed(const Kernel& kernel, const Block& block, std::vector<bool>& needed) {
  bool any = false;
  for (const ValueId id : std::views::reverse(block)) {
    const Instruction& instruction = kernel[id];
    const Op op = instruction.op;
    const bool has_effect = instruction.type.scalar == Scalar::Void && op != Op::If;
    if (has_effect || mark_needed(kernel, instruction.body, needed)) needed[id] = true;
    if (!needed[id]) continue;
    any = true;
    for (const ValueId operand : instruction.operands) {
      if (operand != kNoValue) needed[operand] = true;
    }
  }
  return any;
}

Block copy_needed(const Kernel& source, const Block& block, const std::vector<bool>& needed,
                  std::vector<ValueId>& copies, Kernel& result) {
  Block kept;
  for (const ValueId id : block) {
    if (!needed[id]) continue;
    const ValueId copy = copies[id] = kept.emplace_back(static_cast<ValueId>(result.instructions.size()));
    for (ValueId& operand : result.instructions.emplace_back(source[id]).operands) {
      if (operand != kNoValue) operand = copies[operand];
    }
    Block body = copy_needed(source, source[id].body, needed, copies, result);
    result.instructions[copy].body = std::move(body);
  }
  return kept;
}

}  // namespace

Kernel simplify(const Kernel& kernel) {
  const Kernel folded = Folder(kernel).run();
  std::vector<bool> needed(folded.instructions.size());
  mark_needed(folded, folded.body, needed);
  std::vector<ValueId> copies(folded.instructions.size(), kNoValue);
  Kernel result = without_code(kernel);
  result.body = copy_needed(folded, folded.body, needed, copies, result);
  return result;
}

}  // namespace sfumato::kernel
