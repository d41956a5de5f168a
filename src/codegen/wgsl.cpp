#include "codegen/wgsl.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/shape.h"
#include "codegen/source_writer.h"

namespace sfumato::codegen {
namespace {

using kernel::Instruction;
using kernel::Kernel;
using kernel::kIndex;
using kernel::kNoValue;
using kernel::Op;
using kernel::Scalar;
using kernel::Type;

std::string vector_name(std::string_view scalar, int width) {
  return width == 1 ? std::string(scalar) : fmt::format("vec{}<{}>", width, scalar);
}

std::string component(std::string_view vector, int width, int index) {
  return width == 1 ? std::string(vector) : fmt::format("{}.{}", vector, "xyzw"[index]);
}

/// A vector of `width`, from scalars or shorter vectors.
std::string joined(std::string_view scalar, int width, std::span<const std::string> parts) {
  return parts.size() == 1 ? parts[0] : fmt::format("{}({})", vector_name(scalar, width), fmt::join(parts, ", "));
}

/// The two F16 or BF16 in a word, as a `vec2<f32>`.
std::string widen_pair(Scalar element, std::string_view word) {
  if (element == Scalar::F16) return fmt::format("unpack2x16float({})", word);
  return fmt::format("vec2<f32>(bitcast<f32>({0} << 16u), bitcast<f32>({0} & 0xffff0000u))", word);
}

bool stores_halves(const Kernel& kernel) {
  return std::ranges::any_of(kernel.instructions, [&](const Instruction& store) {
    return store.op == Op::Store && kernel.memories[store.memory].element == Scalar::F16;
  });
}

/// WGSL cannot reinterpret a pointer, so a memory is an array of one type, as wide as its narrowest access. It is no
/// wider, because writing part of a vector may race with a write to the rest.
struct Cell {
  std::string_view scalar;
  int width = 1;
  /// Elements in each scalar: two for 16-bit floats that are read through words.
  int packed = 1;

  int lanes() const { return width * packed; }
  std::string type() const { return vector_name(scalar, width); }
};

Cell cell_of(const Kernel& kernel, int memory, bool has_halves) {
  const Scalar element = kernel.memories[memory].element;
  const int lanes = narrowest_access(kernel, memory);
  if (element == Scalar::BF16 || (element == Scalar::F16 && !has_halves)) return {"u32", std::max(lanes / 2, 1), 2};
  return {name_of(element), std::min(lanes, 4)};
}

class WgslWriter final : public SourceWriter {
 public:
  explicit WgslWriter(const Kernel& kernel) : SourceWriter(kernel), has_halves_(stores_halves(kernel)) {
    for (int memory = 0; memory < std::ssize(kernel.memories); ++memory) {
      cells_.push_back(cell_of(kernel, memory, has_halves_));
    }
  }

  std::string write() {
    if (has_halves_) line("enable f16;");
    if (uses(Op::ShuffleXor)) line("enable subgroups;");
    write_declarations();
    if (uses(kernel::Field::F16)) write_widen_field();
    line("");
    line(fmt::format("@compute @workgroup_size({})", kernel_.group->threads));
    line("fn run(@builtin(workgroup_id) place: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>,");
    braced("       @builtin(local_invocation_index) invocation: u32)", [&] {
      write_prologue();
      write_body();
    });
    return take_text();
  }

 private:
  void write_declarations() {
    braced("struct Arguments", [&] {
      line("first_task: i32,");
      line("tasks: i32,");
      for (int index = 0; index < std::ssize(kernel_.arguments); ++index) line(argument_name(index) + ": i32,");
    });
    int binding = 0;
    for (int index = 0; index < std::ssize(kernel_.memories); ++index) {
      const kernel::Memory& memory = kernel_.memories[index];
      const Cell& cell = cells_[index];
      line(is_buffer(memory.space) ? fmt::format("@group(0) @binding({}) var<storage, read_write> {}: array<{}>;",
                                                 binding++, memory_name(index), cell.type())
                                   : fmt::format("var<workgroup> {}: array<{}, {}>;", memory_name(index), cell.type(),
                                                 ceil_div(memory.elements, cell.lanes())));
    }
    line(fmt::format("@group(0) @binding({}) var<uniform> arguments: Arguments;", binding));
  }

  /// unpack2x16float may flush a subnormal.
  void write_widen_field() {
    braced("fn widen_field(bits: u32) -> f32", [&] {
      line("let subnormal = f32(bits & 0x3ffu) * bitcast<f32>(0x33800000u | ((bits & 0x8000u) << 16u));");
      line("return select(unpack2x16float(bits).x, subnormal, (bits & 0x7c00u) == 0u);");
    });
  }

  /// All of this but `thread_index` is uniform by WGSL's analysis, so barriers may depend on it.
  void write_prologue() {
    line("let number = i32(place.y * grid.x + place.x);");
    line("if (number >= arguments.tasks) { return; }");
    line("let task = arguments.first_task + number;");
    line("let thread_index = i32(invocation);");
    for (int index = 0; index < std::ssize(kernel_.arguments); ++index) {
      line(fmt::format("let {0} = arguments.{0};", argument_name(index)));
    }
    for (ValueId id = 0; id < std::ssize(kernel_.instructions); ++id) {
      if (kernel_[id].op == Op::Constant && kernel_[id].type.scalar == Scalar::F32) write_constant(id);
    }
  }

  /// WGSL has no infinity. The largest float masks as well, and must be in hexadecimal: its shortest decimal is above
  /// it, and so out of range.
  void write_constant(ValueId id) {
    const float real = kernel_[id].real;
    ensure(!std::isnan(real), "kernel '{}' has a NaN, which WGSL cannot spell", kernel_.name);
    const bool is_extreme = std::abs(real) >= std::numeric_limits<float>::max();
    const std::string_view largest = real < 0 ? "-0x1.fffffep127f" : "0x1.fffffep127f";
    line(fmt::format("let {} = {};", literal(id), is_extreme ? largest : SourceWriter::literal(id)));
  }

  /// Arithmetic on literals is done by the compiler, for which an overflow is an error. On named values it is not.
  std::string literal(ValueId id) const override {
    return kernel_[id].type == kIndex ? SourceWriter::literal(id) : fmt::format("k{}", id);
  }

  std::string type_name(Type type) const override {
    ensure(!is_fragment(type.scalar), "kernel '{}' has matrix fragments, which WGSL lacks", kernel_.name);
    return vector_name(type == kIndex ? "i32" : name_of(type.scalar), type.lanes);
  }
  std::string unsigned_name() const override { return "u32"; }
  std::string widen_field(std::string_view word) const override { return fmt::format("widen_field({})", word); }
  std::string declaration(Type type, std::string_view name, bool is_variable) const override {
    return fmt::format("{} {}: {}", is_variable ? "var" : "let", name, type_name(type));
  }
  std::string choose(std::string_view condition, std::string_view chosen, std::string_view otherwise) const override {
    return fmt::format("select({}, {}, {})", otherwise, chosen, condition);
  }

  void write_instruction(ValueId id) override {
    switch (kernel_[id].op) {
      case Op::Load: return write_load(id);
      case Op::Store: return write_store(id);
      case Op::Copy: return write_copy(id);
      case Op::Barrier: return line("workgroupBarrier();");
      // A copy is done when it returns.
      case Op::CommitCopies:
      case Op::AwaitCopies: return;
      case Op::ShuffleXor:
        return define(id, fmt::format("subgroupShuffleXor({}, {}u)", operand(id, 0), kernel_[id].integer));
      default: return SourceWriter::write_instruction(id);
    }
  }

  /// References to the cells that hold `lanes` elements from `index` on.
  std::vector<std::string> cells_at(int memory, std::string_view index, int lanes) const {
    const int each = cells_[memory].lanes();
    const std::string first = each == 1 ? std::string(index) : fmt::format("u32({}) / {}", index, each);
    std::vector<std::string> cells(ceil_div(lanes, each));
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      cells[cell] = fmt::format("{}[{}{}]", memory_name(memory), first, cell == 0 ? "" : fmt::format(" + {}", cell));
    }
    return cells;
  }

  void write_load(ValueId id) {
    const Instruction& load = kernel_[id];
    const Cell& cell = cells_[load.memory];
    const int scalars = static_cast<int>(ceil_div(load.type.lanes, cell.packed));
    const std::string held = joined(cell.scalar, scalars, cells_at(load.memory, element_index(id), load.type.lanes));
    if (cell.packed == 1) return define(id, cell.scalar == "f16" ? convert(type_name(load.type), held) : held);

    const bool is_single = load.type.lanes == 1;
    const std::string words = fmt::format("w{}", id);
    const std::string shift = is_single ? fmt::format(" >> (u32({}) % 2 * 16)", element_index(id)) : "";
    line(fmt::format("let {} = {}{};", words, held, shift));
    std::vector<std::string> pairs(scalars);
    for (int word = 0; word < scalars; ++word) {
      pairs[word] = widen_pair(kernel_.memories[load.memory].element, component(words, scalars, word));
    }
    define(id, is_single ? pairs[0] + ".x" : joined("f32", load.type.lanes, pairs));
  }

  void write_store(ValueId id) {
    const int memory = kernel_[id].memory;
    const Cell& cell = cells_[memory];
    ensure(cell.packed == 1, "kernel '{}' writes bf16, which WGSL cannot", kernel_.name);
    const ValueId stored = kernel_[id].operands[1];
    const std::vector<std::string> cells = cells_at(memory, element_index(id), kernel_[stored].type.lanes);
    for (int index = 0; index < std::ssize(cells); ++index) {
      const auto lane_of_cell = [&](int within) { return lane(stored, index * cell.width + within); };
      const std::string part = cells.size() == 1 ? value(stored) : by_lane(kernel::f32(cell.width), lane_of_cell);
      line(fmt::format("{} = {};", cells[index], cell.scalar == "f16" ? convert(cell.type(), part) : part));
    }
  }

  /// An unwanted copy reads the buffer's start instead. With no branch, all of a tile's loads can be in flight at once.
  void write_copy(ValueId id) {
    const Instruction& copy = kernel_[id];
    const Cell& from = cells_[copy.source];
    const Cell& to = cells_[copy.memory];
    const auto if_wanted = [&](const std::string& chosen, std::string_view otherwise) {
      return copy.operands[2] == kNoValue ? chosen : choose(operand(id, 2), chosen, otherwise);
    };
    const auto fetched = [&](int cell) { return fmt::format("w{}_{}", id, cell); };

    const std::vector<std::string> sources = cells_at(copy.source, if_wanted(operand(id, 1), "0"), copy.type.lanes);
    for (int cell = 0; cell < std::ssize(sources); ++cell) {
      line(fmt::format("let {} = {};", fetched(cell), if_wanted(sources[cell], from.type() + "()")));
    }
    const std::vector<std::string> cells = cells_at(copy.memory, element_index(id), copy.type.lanes);
    for (int cell = 0; cell < std::ssize(cells); ++cell) {
      std::vector<std::string> scalars;
      for (int scalar = cell * to.width; scalar < (cell + 1) * to.width; ++scalar) {
        scalars.push_back(component(fetched(scalar / from.width), from.width, scalar % from.width));
      }
      const std::string regrouped = from.width == to.width ? fetched(cell) : joined(to.scalar, to.width, scalars);
      line(fmt::format("{} = {};", cells[cell], regrouped));
    }
  }

  /// If so, all its F16 memories have that type, so that copies between them need no conversion.
  const bool has_halves_;
  std::vector<Cell> cells_;
};

}  // namespace

std::string write_wgsl(const Kernel& kernel) { return WgslWriter(kernel).write(); }

}  // namespace sfumato::codegen
