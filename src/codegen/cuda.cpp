#include "codegen/cuda.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/shape.h"
#include "codegen/cuda_prelude.h"
#include "codegen/source_writer.h"

namespace sfumato::codegen {
namespace {

using kernel::Instruction;
using kernel::Kernel;
using kernel::kNoValue;
using kernel::Op;
using kernel::Scalar;
using kernel::Space;
using kernel::Type;
using kernel::ValueId;

std::string_view element_name(Scalar element) {
  switch (element) {
    case Scalar::F16: return "f16";
    case Scalar::BF16: return "bf16";
    case Scalar::I32: return "int";
    default: return "float";
  }
}

/// Nothing for zero. Added last, a constant ends up in the instruction that uses the address.
std::string plus(int64_t constant) {
  return constant == 0 ? "" : fmt::format(" {} {}", constant < 0 ? '-' : '+', std::abs(constant));
}

/// One `ldmatrix` can load two Rights. This finds, for the first of each such pair, the second.
void pair_rights(const Kernel& kernel, const kernel::Block& block, std::map<ValueId, ValueId>& pairs) {
  ValueId single = kNoValue;
  for (const ValueId id : block) {
    const Instruction& next = kernel[id];
    pair_rights(kernel, next.body, pairs);
    const bool may_write = next.op == Op::For || (next.type.scalar == Scalar::Void && next.op != Op::Set);
    if (may_write || next.op == Op::Copy) single = kNoValue;
    if (next.type.scalar != Scalar::Right || next.memory < 0) continue;
    const bool matches = single != kNoValue && kernel[single].op == next.op && kernel[single].memory == next.memory &&
                         kernel[single].operands == next.operands;
    if (matches) pairs[single] = id;
    single = matches ? kNoValue : id;
  }
}

class CudaWriter final : public SourceWriter {
 public:
  CudaWriter(const Kernel& kernel, int level) : SourceWriter(kernel), level_(level) {
    pair_rights(kernel, kernel.body, second_rights_);
  }

  std::string print() && {
    line(cuda_prelude(level_, kernel_.group->atom));
    braced("struct Arguments", [&] { write_argument_fields(); }, "};");
    line("");
    line(fmt::format("extern \"C\" __global__ void __launch_bounds__({}) run(", kernel_.group->threads));
    for (int index = 0; index < std::ssize(kernel_.memories); ++index) {
      const kernel::Memory& memory = kernel_.memories[index];
      if (!is_buffer(memory.space)) continue;
      line(fmt::format("    {}{}* __restrict__ {},", memory.space == Space::Input ? "const " : "",
                       element_name(memory.element), memory_name(index)));
    }
    braced("    const Arguments arguments)", [&] {
      write_names();
      write_shared_memories();
      write_body();
    });
    return take_text();
  }

 private:
  void write_argument_fields() {
    line("int first_task, tasks;");
    for (int index = 0; index < std::ssize(kernel_.arguments); ++index) {
      line(fmt::format("int {};", argument_name(index)));
    }
  }

  void write_names() {
    line("const int task = arguments.first_task + blockIdx.x;");
    line("const int thread_index = threadIdx.x;");
    if (kernel_.group->atom) line("const unsigned lane = threadIdx.x % 32;");
    for (int index = 0; index < std::ssize(kernel_.arguments); ++index) {
      line(fmt::format("const int {0} = arguments.{0};", argument_name(index)));
    }
  }

  void write_shared_memories() {
    if (kernel_.shared_bytes() == 0) return;
    line("extern __shared__ uint4 shared[];");
    line("const unsigned shared_start = (unsigned)__cvta_generic_to_shared(shared);");
    int64_t offset = 0;
    for (int index = 0; index < std::ssize(kernel_.memories); ++index) {
      const kernel::Memory& memory = kernel_.memories[index];
      if (memory.space != Space::Shared) continue;
      line(fmt::format("{0}* const {1} = ({0}*)(shared{2});", element_name(memory.element), memory_name(index),
                       plus(offset / 16)));
      shared_offsets_[index] = offset;
      offset += round_up(memory.elements * size_of(memory.element), 16);
    }
  }

  std::string pointer(ValueId id) const {
    return fmt::format("{} + {}{}", memory_name(kernel_[id].memory), operand(id, 0), plus(kernel_[id].integer));
  }

  /// PTX addresses shared memory by a 32-bit count of bytes.
  std::string shared_address(ValueId id, std::string_view index) const {
    const Instruction& access = kernel_[id];
    const int size = size_of(kernel_.memories[access.memory].element);
    return fmt::format("shared_start + {} * {}{}", size, index,
                       plus(shared_offsets_.at(access.memory) + size * access.integer));
  }

  /// `ldmatrix` gives each thread neighbours from one line, and `mma` wants neighbours in depth.
  std::string load_matrices(ValueId id, ValueId second_right = kNoValue) const {
    const Instruction& load = kernel_[id];
    const bool is_left = load.type.scalar == Scalar::Left;
    const bool lines_run_in_depth = is_left || load.op == Op::LoadTransposed;
    const int64_t stride = kernel_[load.operands[1]].integer;
    std::string line_start = load.op == Op::LoadTransposed ? fmt::format("lane % 8 * {} + lane / 8 % 2 * 8", stride)
                                                           : fmt::format("lane % 16 * {}", stride);
    const bool loads_four = is_left || second_right != kNoValue;
    if (loads_four) {
      line_start += fmt::format(" + lane / 16 * {}", is_left ? 8 : kernel_[second_right].integer - load.integer);
    }
    return fmt::format("{}{}({})", lines_run_in_depth ? "load_matrices" : "load_turned", loads_four ? 4 : 2,
                       shared_address(id, fmt::format("({} + ({}))", operand(id, 0), line_start)));
  }

  void write_fragment_load(ValueId id) {
    if (const auto pair = second_rights_.find(id); pair != second_rights_.end()) {
      line(fmt::format("const uint4 pair{} = {};", id, load_matrices(id, pair->second)));
      define(id, fmt::format("{{pair{0}.x, pair{0}.y}}", id));
      define(pair->second, fmt::format("{{pair{0}.z, pair{0}.w}}", id));
      loaded_early_ = pair->second;
    } else if (id != loaded_early_) {
      define(id, load_matrices(id));
    }
  }

  void write_copy(ValueId id) {
    const Instruction& copy = kernel_[id];
    const int bytes = copy.type.lanes * size_of(kernel_.memories[copy.source].element);
    const std::string source = fmt::format("{} + {}, {}", memory_name(copy.source), operand(id, 1),
                                           copy.operands[2] == kNoValue ? "true" : operand(id, 2));
    if (level_ >= kAmpere)
      return line(fmt::format("copy<{}>({}, {});", bytes, shared_address(id, operand(id, 0)), source));
    line(fmt::format("copy<uint{}>({}, {});", bytes / 4, pointer(id), source));
  }

  bool has_barrier(const kernel::Block& block) const {
    return std::ranges::any_of(
        block, [&](ValueId id) { return kernel_[id].op == Op::Barrier || has_barrier(kernel_[id].body); });
  }

  std::string type_name(Type type) const override {
    const std::string lanes = type.lanes == 1 ? "" : std::to_string(type.lanes);
    switch (type.scalar) {
      case Scalar::Bool: return "bool" + lanes;
      case Scalar::Index: return "int";
      case Scalar::Left: return "Left";
      case Scalar::Right: return "Right";
      case Scalar::Sums: return "Sums";
      default: return "float" + lanes;
    }
  }

  std::string construct(Type type, std::string_view lanes) const override {
    return fmt::format("{}{{{}}}", type_name(type), lanes);
  }
  std::string unsigned_name() const override { return "unsigned"; }
  bool has_vector_arithmetic() const override { return false; }

  std::string word_at(int memory, std::string_view index) const override {
    return fmt::format("load1({} + {})", memory_name(memory), index);
  }

  std::string widen_field(std::string_view word) const override { return fmt::format("low<f16>({})", word); }

  std::string function_name(Op op) const override {
    switch (op) {
      case Op::Abs: return "fabsf";
      case Op::Sqrt: return "fast_sqrt";
      case Op::Exp2: return "fast_exp2";
      default: return "fmaf";
    }
  }

  std::string lane_expression(ValueId id, int index) const override {
    const Instruction& instruction = kernel_[id];
    const auto of = [&](int which) { return lane(instruction.operands[which], index); };
    if (instruction.type.scalar != Scalar::F32) return SourceWriter::lane_expression(id, index);
    switch (instruction.op) {
      case Op::Min: return fmt::format("least({}, {})", of(0), of(1));
      case Op::Max: return fmt::format("greatest({}, {})", of(0), of(1));
      case Op::Divide: {
        const bool is_known = kernel_[instruction.operands[1]].op == Op::Constant;
        return fmt::format("{} * {}{})", of(0), is_known ? "(1.0f / " : "reciprocal(", of(1));
      }
      default: return SourceWriter::lane_expression(id, index);
    }
  }

  std::string expression(ValueId id) const override {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Constant: return "{0.0f, 0.0f, 0.0f, 0.0f}";
      case Op::Load: return fmt::format("load{}({})", instruction.type.lanes, pointer(id));
      case Op::ShuffleXor:
        return fmt::format("__shfl_xor_sync(0xffffffff, {}, {})", operand(id, 0), instruction.integer);
      case Op::MatrixMultiplyAdd: return fmt::format("mma({}, {}, {})", operand(id, 0), operand(id, 1), operand(id, 2));
      case Op::Unpack: return operand(id, 0);
      case Op::Pack:
        if (instruction.type.scalar == Scalar::Sums) return operand(id, 0);
        return fmt::format("pack<{}>({}, {})", element_name(kernel::scalar_of(kernel_.group->atom->factors)),
                           operand(id, 0), operand(id, 1));
      default: return SourceWriter::expression(id);
    }
  }

  void write_instruction(ValueId id) override {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::LoadFragment:
      case Op::LoadTransposed: return write_fragment_load(id);
      case Op::Store: return line(fmt::format("store({}, {});", pointer(id), operand(id, 1)));
      case Op::Copy: return write_copy(id);
      case Op::Barrier: return line("__syncthreads();");
      case Op::CommitCopies:
        if (level_ >= kAmpere) line("commit_copies();");
        return;
      case Op::AwaitCopies:
        if (level_ >= kAmpere) line(fmt::format("await_copies<{}>();", instruction.integer));
        return;
      case Op::For:
        // The template has unrolled such a loop as far as pays. More would cost registers and compile time.
        if (has_barrier(instruction.body)) line("#pragma unroll 1");
        [[fallthrough]];
      default: return SourceWriter::write_instruction(id);
    }
  }

  const int level_;
  std::map<ValueId, ValueId> second_rights_;
  ValueId loaded_early_ = kNoValue;
  std::map<int, int64_t> shared_offsets_;
};

}  // namespace

std::string print_cuda(const Kernel& kernel, int level) { return CudaWriter(kernel, level).print(); }

}  // namespace sfumato::codegen
