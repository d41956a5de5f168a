#include "codegen/msl.h"

#include <algorithm>

#include "base/error.h"
#include "codegen/source_writer.h"

namespace sfumato::codegen {
namespace {

using kernel::Instruction;
using kernel::Memory;
using kernel::Op;
using kernel::Scalar;
using kernel::Space;
using kernel::Type;

constexpr MatrixAtom kSimdgroupMatrix{.rows = 8, .columns = 8, .depth = 8, .factors = DType::F16, .threads = 32};

std::string vector_of(std::string_view scalar, int lanes) {
  return lanes == 1 ? std::string(scalar) : fmt::format("{}{}", scalar, lanes);
}

std::string_view scalar_name(Scalar scalar) {
  switch (scalar) {
    case Scalar::Bool: return "bool";
    case Scalar::Index:
    case Scalar::I32: return "int";
    case Scalar::F32: return "float";
    case Scalar::F16: return "half";
    case Scalar::BF16: return "ushort";  // `bfloat` needs macOS 14.
    case Scalar::Left:
    case Scalar::Right: return "simdgroup_half8x8";
    case Scalar::Sums: return "simdgroup_float8x8";
    default: fail(Fault::Internal, "Metal has no type for {}", name_of(scalar));
  }
}

std::string_view address_space(Space space) {
  if (space == Space::Shared) return "threadgroup";
  return space == Space::Input ? "const device" : "device";
}

class MslWriter final : public SourceWriter {
 public:
  explicit MslWriter(const kernel::Kernel& kernel) : SourceWriter(kernel) {}

  std::string write() {
    const kernel::Group& group = kernel_.group.value();
    ensure(group.atom.value_or(kSimdgroupMatrix) == kSimdgroupMatrix, "kernel '{}' has a matrix atom that Metal lacks",
           kernel_.name);
    line("// " + kernel_.name);
    line("#include <metal_stdlib>");
    line("using namespace metal;");
    line("");
    if (std::ranges::any_of(kernel_.instructions, [&](const Instruction& each) { return stores_bfloats(each); })) {
      write_to_bfloat();
    }
    // Told nothing, the compiler may take so many registers that the group no longer fits a core.
    line(fmt::format("[[kernel, max_total_threads_per_threadgroup({})]] void run(", group.threads));
    write_buffers();
    line("    uint3 group [[threadgroup_position_in_grid]],");
    line("    uint3 groups [[threadgroups_per_grid]],");
    braced("    uint place [[thread_index_in_threadgroup]])", [&] {
      write_shared_memory();
      write_arguments();
      write_body();
    });
    return take_text();
  }

 private:
  Scalar element_of(const Instruction& access) const { return kernel_.memories[access.memory].element; }
  bool stores_bfloats(const Instruction& each) const {
    return each.op == Op::Store && element_of(each) == Scalar::BF16;
  }

  void write_to_bfloat() {
    braced("static inline ushort to_bfloat(float x)", [&] {
      line("const uint bits = as_type<uint>(x);");
      line("if ((bits & 0x7fffffffu) > 0x7f800000u) return ushort(0x7fc0);");
      line("return ushort((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u);");
    });
    line("");
  }

  void write_buffers() {
    int slot = 0;
    for (int index = 0; index < std::ssize(kernel_.memories); ++index) {
      const Memory& memory = kernel_.memories[index];
      if (!is_buffer(memory.space)) continue;
      line(fmt::format("    {} {}* {} [[buffer({})]],", address_space(memory.space), scalar_name(memory.element),
                       memory_name(index), slot++));
    }
    line(fmt::format("    constant int* arguments [[buffer({})]],", slot));
  }

  void write_shared_memory() {
    for (int index = 0; index < std::ssize(kernel_.memories); ++index) {
      const Memory& memory = kernel_.memories[index];
      if (memory.space != Space::Shared) continue;
      line(fmt::format("threadgroup __attribute__((aligned(16))) {} {}[{}];", scalar_name(memory.element),
                       memory_name(index), memory.elements));
    }
  }

  void write_arguments() {
    line("const int number = int(group.y * groups.x + group.x);");
    line("if (number >= arguments[1]) return;");
    line("const int task = arguments[0] + number;");
    line("const int thread_index = int(place);");
    for (int index = 0; index < std::ssize(kernel_.arguments); ++index) {
      line(fmt::format("const int {} = arguments[{}];", argument_name(index), 2 + index));
    }
  }

  std::string type_name(Type type) const override { return vector_of(scalar_name(type.scalar), type.lanes); }
  std::string unsigned_name() const override { return "uint"; }

  std::string widen_field(std::string_view word) const override {
    return fmt::format("float(as_type<half>(ushort({})))", word);
  }
  std::string declaration(Type type, std::string_view name, bool is_variable) const override {
    return SourceWriter::declaration(type, name, is_variable || is_fragment(type.scalar));
  }

  /// Eight halves have no vector, and are only ever copied.
  std::string stored_type(int memory, int lanes) const {
    return lanes > 4 ? "uint4" : type_name({kernel_.memories[memory].element, lanes});
  }

  /// Adjacent elements, to be read or assigned as one.
  std::string elements(int memory, std::string_view first, int lanes) const {
    if (lanes == 1) return fmt::format("{}[{}]", memory_name(memory), first);
    return fmt::format("*reinterpret_cast<{} {}*>({} + {})", address_space(kernel_.memories[memory].space),
                       stored_type(memory, lanes), memory_name(memory), first);
  }

  std::string load(ValueId id) const {
    const Type type = kernel_[id].type;
    std::string stored = elements(kernel_[id].memory, element_index(id), type.lanes);
    switch (element_of(kernel_[id])) {
      case Scalar::F16: return convert(type_name(type), stored);
      case Scalar::BF16:
        return fmt::format("as_type<{}>({} << 16u)", type_name(type), convert(vector_of("uint", type.lanes), stored));
      default: return stored;
    }
  }

  std::string narrowed(ValueId id, Scalar element) const {
    const Type stored{element, kernel_[id].type.lanes};
    switch (element) {
      case Scalar::F16: return convert(type_name(stored), value(id));
      case Scalar::BF16:
        return by_lane(stored, [&](int index) { return fmt::format("to_bfloat({})", lane(id, index)); });
      default: return value(id);
    }
  }

  void write_store(ValueId id) {
    const Instruction& store = kernel_[id];
    const ValueId stored = store.operands[1];
    line(fmt::format("{} = {};", elements(store.memory, element_index(id), kernel_[stored].type.lanes),
                     narrowed(stored, element_of(store))));
  }

  /// It is over at once, which leaves nothing to commit or await.
  void write_copy(ValueId id) {
    const Instruction& copy = kernel_[id];
    const int lanes = copy.type.lanes;
    std::string read = elements(copy.source, operand(id, 1), lanes);
    if (copy.operands[2] != kernel::kNoValue) {
      read = choose(operand(id, 2), read, convert(stored_type(copy.source, lanes), "0"));
    }
    line(fmt::format("{} = {};", elements(copy.memory, element_index(id), lanes), read));
  }

  /// A pointer, and the elements from one line to the next.
  std::string fragment_address(ValueId id) const {
    return fmt::format("{} + {}, {}", memory_name(kernel_[id].memory), element_index(id), operand(id, 1));
  }

  /// Metal's matrix functions give their result through their first parameter.
  void define_fragment(ValueId id, std::string_view function, std::string_view arguments) {
    line(declaration(kernel_[id].type, value(id), true) + ";");
    line(fmt::format("{}({}, {});", function, value(id), arguments));
  }

  std::string expression(ValueId id) const override {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Constant: return "make_filled_simdgroup_matrix<float, 8, 8>(0.0f)";  // Others are printed in place.
      case Op::Load: return load(id);
      case Op::ShuffleXor: return fmt::format("simd_shuffle_xor({}, ushort({}))", operand(id, 0), instruction.integer);
      default: return SourceWriter::expression(id);
    }
  }

  void write_instruction(ValueId id) override {
    switch (kernel_[id].op) {
      case Op::Store: return write_store(id);
      case Op::Copy: return write_copy(id);
      case Op::CommitCopies:
      case Op::AwaitCopies: return;
      case Op::Barrier: return line("threadgroup_barrier(mem_flags::mem_threadgroup);");
      case Op::LoadFragment: return define_fragment(id, "simdgroup_load", fragment_address(id));
      case Op::LoadTransposed: return define_fragment(id, "simdgroup_load", fragment_address(id) + ", ulong2(0), true");
      case Op::StoreFragment:
        return line(fmt::format("simdgroup_store({}, {});", operand(id, 2), fragment_address(id)));
      case Op::MatrixMultiplyAdd:
        return define_fragment(id, "simdgroup_multiply_accumulate",
                               fmt::format("{}, {}, {}", operand(id, 0), operand(id, 1), operand(id, 2)));
      default: return SourceWriter::write_instruction(id);
    }
  }
};

}  // namespace

std::string print_msl(const kernel::Kernel& kernel) { return MslWriter(kernel).write(); }

}  // namespace sfumato::codegen
