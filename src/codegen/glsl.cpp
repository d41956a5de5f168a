#include "codegen/glsl.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/shape.h"
#include "codegen/glsl_memory.h"
#include "codegen/source_writer.h"
#include "target/vulkan.h"

namespace sfumato::codegen {
namespace {

using kernel::Instruction;
using kernel::kNoValue;
using kernel::Op;
using kernel::Scalar;
using kernel::Space;
using kernel::Type;

/// Whether a driver could otherwise reassociate it, or fuse it with its neighbour.
bool must_be_precise(const Instruction& instruction) {
  const Op op = instruction.op;
  return instruction.type.scalar == Scalar::F32 && ((op >= Op::Add && op <= Op::Divide) || op == Op::Sum);
}

class GlslWriter final : public SourceWriter {
 public:
  explicit GlslWriter(const kernel::Kernel& kernel) : SourceWriter(kernel), group_(kernel.group.value()) {
    ensure(!group_.atom || (!group_.atom->known_layout && group_.atom->factors == DType::F16),
           "kernel '{}' has an atom that is not a cooperative matrix of f16", kernel.name);
    for (int memory = 0; memory < std::ssize(kernel.memories); ++memory) {
      memories_.emplace_back(kernel, memory, memory_name(memory));
    }
  }

  std::string write() {
    line("#version 450");
    write_extensions();
    line("");
    line(fmt::format("layout(local_size_x = {}) in;", group_.threads));
    write_memories();
    write_arguments();
    write_conversions();
    line("");
    braced("void main()", [&] {
      line("const int place = int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);");
      line("if (place >= tasks) return;");
      line("const int task = first_task + place;");
      write_thread_index();
      write_body();
    });
    return take_text();
  }

 private:
  bool uses_subgroups() const { return group_.atom || uses(Op::ShuffleXor); }
  bool any_memory(bool (GlslMemory::*holds)() const) const { return std::ranges::any_of(memories_, holds); }

  void write_extensions() {
    const auto require = [&](std::string_view name) { line(fmt::format("#extension GL_{} : require", name)); };
    const bool stores_halves = any_memory(&GlslMemory::stores_halves);
    if (uses_subgroups()) require("KHR_shader_subgroup_basic");
    if (uses(Op::ShuffleXor)) require("KHR_shader_subgroup_shuffle");
    if (stores_halves || group_.atom) require("EXT_shader_explicit_arithmetic_types_float16");
    if (group_.atom) {
      require("KHR_memory_scope_semantics");
      require("KHR_cooperative_matrix");
    }
    if (stores_halves) {
      require("EXT_spirv_intrinsics");
      line("// RoundingModeRTE for 16 bits. Without it a driver may round towards zero.");
      line(R"(spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 16);)");
    }
  }

  void write_memories() {
    int binding = 0;
    for (int index = 0; index < std::ssize(memories_); ++index) {
      const kernel::Memory& memory = kernel_.memories[index];
      const GlslMemory& array = memories_[index];
      if (memory.space == Space::Shared) {
        const int64_t elements = round_up(memory.elements, 16 / size_of(memory.element));
        line(fmt::format("shared {} {}[{}];", array.unit_type(), array.name(), elements / array.unit()));
      } else {
        line(fmt::format("layout(std430, binding = {0}) restrict {1} buffer Buffer{0} {{ {2} {3}[]; }};", binding++,
                         memory.space == Space::Input ? "readonly" : "writeonly", array.unit_type(), array.name()));
      }
    }
  }

  void write_arguments() {
    std::vector<std::string> names{"first_task", "tasks"};
    for (int index = 0; index < std::ssize(kernel_.arguments); ++index) names.push_back(argument_name(index));
    const auto write_integers = [&](std::string_view opening, std::span<const std::string> members) {
      if (!members.empty()) line(fmt::format("{} {{ int {}; }};", opening, fmt::join(members, ", ")));
    };
    const size_t pushed = std::min<size_t>(names.size(), target::kVulkanPushedIntegers);
    write_integers("layout(push_constant) uniform Arguments", std::span(names).first(pushed));
    write_integers(fmt::format("layout(std140, binding = {}) uniform MoreArguments", kernel_.buffer_count()),
                   std::span(names).subspan(pushed));
  }

  void write_conversions() {
    for (const std::string_view function : GlslMemory::conversions(memories_)) line(function);
    if (!uses(kernel::Field::F16)) return;
    // unpackHalf2x16 may flush a subnormal.
    braced("float widen_field(uint bits)", [&] {
      line("const float subnormal = float(bits & 0x3ffu) * uintBitsToFloat(0x33800000u | (bits & 0x8000u) << 16);");
      line("return mix(unpackHalf2x16(bits).x, subnormal, (bits & 0x7c00u) == 0u);");
    });
  }

  /// Vulkan does not tie subgroups to the local index. If they are all full, their own numbers make an index that
  /// surely agrees with them. A kernel with an atom is always launched so.
  void write_thread_index() {
    constexpr std::string_view kBySubgroup = "gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID";
    std::string index = "gl_LocalInvocationIndex";
    if (group_.atom) {
      index = kBySubgroup;
    } else if (uses_subgroups()) {
      line(fmt::format("const bool full = gl_NumSubgroups * gl_SubgroupSize == {};", group_.threads));
      index = fmt::format("full ? {} : {}", kBySubgroup, index);
    }
    line(fmt::format("const int thread_index = int({});", index));
  }

  std::string type_name(Type type) const override {
    const auto matrix = [](std::string_view element, int rows, int columns, std::string_view use) {
      return fmt::format("coopmat<{}, gl_ScopeSubgroup, {}, {}, gl_MatrixUse{}>", element, rows, columns, use);
    };
    const std::optional<MatrixAtom>& atom = group_.atom;
    switch (type.scalar) {
      case Scalar::Left: return matrix("float16_t", atom->rows, atom->depth, "A");
      case Scalar::Right: return matrix("float16_t", atom->depth, atom->columns, "B");
      case Scalar::Sums: return matrix("float", atom->rows, atom->columns, "Accumulator");
      case Scalar::Index: return "int";
      case Scalar::Bool: return type.lanes == 1 ? "bool" : fmt::format("bvec{}", type.lanes);
      default: return type.lanes == 1 ? "float" : fmt::format("vec{}", type.lanes);
    }
  }

  std::string declaration(Type type, std::string_view name, bool is_variable) const override {
    return SourceWriter::declaration(type, name, is_variable || is_fragment(type.scalar));
  }

  std::string unsigned_name() const override { return "uint"; }
  std::string widen_field(std::string_view word) const override { return fmt::format("widen_field({})", word); }

  /// With a Boolean, `mix` selects. The conditional operator would become a branch.
  std::string choose(std::string_view condition, std::string_view chosen, std::string_view otherwise) const override {
    return fmt::format("mix({}, {}, {})", otherwise, chosen, condition);
  }

  GlslAddress address(ValueId id) const { return {operand(id, 0), kernel_[id].integer}; }

  std::string expression(ValueId id) const override {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Constant: return type_name(instruction.type) + "(0.0f)";
      case Op::Load: return memories_[instruction.memory].load(address(id), instruction.type.lanes);
      case Op::ShuffleXor: return fmt::format("subgroupShuffleXor({}, {}u)", operand(id, 0), instruction.integer);
      case Op::MatrixMultiplyAdd:
        return fmt::format("coopMatMulAdd({}, {}, {})", operand(id, 0), operand(id, 1), operand(id, 2));
      default: return SourceWriter::expression(id);
    }
  }

  void write_instruction(ValueId id) override {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Store: {
        const int lanes = kernel_[instruction.operands[1]].type.lanes;
        return line(memories_[instruction.memory].store(address(id), lanes, operand(id, 1)));
      }
      case Op::Copy: return write_copy(id);
      case Op::Barrier: return line("barrier();");
      // A copy is complete once it is made.
      case Op::CommitCopies:
      case Op::AwaitCopies: return;
      case Op::LoadFragment:
      case Op::LoadTransposed:
        line(declaration(instruction.type, value(id), true) + ";");
        return write_fragment_access("coopMatLoad", value(id), id);
      case Op::StoreFragment: return write_fragment_access("coopMatStore", operand(id, 2), id);
      default:
        if (!must_be_precise(instruction)) return SourceWriter::write_instruction(id);
        return line(fmt::format("precise {} = {};", declaration(instruction.type, value(id), true), expression(id)));
    }
  }

  void write_copy(ValueId id) {
    const Instruction& copy = kernel_[id];
    const GlslMemory& source = memories_[copy.source];
    const int lanes = copy.type.lanes;
    std::string bits = source.read({operand(id, 1), 0}, lanes);
    if (copy.operands[2] != kNoValue) {
      bits = fmt::format("{} ? {} : {}(0)", operand(id, 2), bits, source.bits_type(lanes));
    }
    line(memories_[copy.memory].write(address(id), lanes, bits));
  }

  /// The start and the stride count the array's own units, whatever the matrix holds.
  void write_fragment_access(std::string_view function, std::string_view fragment, ValueId id) {
    const Instruction& access = kernel_[id];
    const GlslMemory& memory = memories_[access.memory];
    line(fmt::format("{}({}, {}, {}, {}, gl_CooperativeMatrixLayout{}Major);", function, fragment, memory.name(),
                     memory.unit_index(address(id)), kernel_[access.operands[1]].integer / memory.unit(),
                     access.op == Op::LoadTransposed ? "Column" : "Row"));
  }

  const kernel::Group& group_;
  std::vector<GlslMemory> memories_;
};

}  // namespace

std::string print_glsl(const kernel::Kernel& kernel) { return GlslWriter(kernel).write(); }

}  // namespace sfumato::codegen
