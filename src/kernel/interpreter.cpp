#include "kernel/interpreter.h"

#include <cmath>
#include <cstring>

#include "base/dtype.h"
#include "kernel/arithmetic.h"
#include "kernel/printer.h"

namespace sfumato::kernel {
namespace {

constexpr int kMostLanes = 16;
constexpr int64_t kNobody = -1;

/// Bools are lanes of 0 and 1.
struct Register {
  int64_t index = 0;
  std::array<float, kMostLanes> lanes{};
};

struct Storage {
  std::span<std::byte> bytes;
  /// The task that last wrote each element.
  std::vector<int64_t> writers;
  std::vector<std::byte> scratch;
};

class Machine {
 public:
  Machine(const Kernel& kernel, std::span<const std::span<std::byte>> buffers, std::span<const int64_t> arguments)
      : kernel_(kernel), arguments_(arguments), registers_(kernel.instructions.size()) {
    ensure(arguments.size() == kernel.arguments.size(), "kernel '{}' got {} arguments", kernel.name, arguments.size());
    size_t bound = 0;
    for (const Memory& memory : kernel.memories) {
      Storage& storage = storage_.emplace_back();
      storage.scratch.resize(memory.elements * size_of(memory.element));
      ensure(memory.space == Space::Scratch || bound < buffers.size(), "kernel '{}' lacks a buffer", kernel.name);
      storage.bytes = memory.space == Space::Scratch ? storage.scratch : buffers[bound++];
      if (memory.space != Space::Input) storage.writers.assign(storage.bytes.size() / size_of(memory.element), kNobody);
    }
  }

  void run_task(int64_t task) {
    task_ = task;
    run(kernel_.body);
  }

 private:
  void run(const Block& block) {
    for (const ValueId id : block) execute(id);
  }

  void execute(ValueId id) {
    const Instruction& instruction = kernel_[id];
    const auto operand = [&](int index) -> Register& { return registers_[std::max(instruction.operands[index], 0)]; };
    Register& a = operand(0);
    const Register& b = operand(1);
    const Register& c = operand(2);
    Register& out = registers_[id];
    const auto each_lane = [&](auto compute) {
      if (instruction.type.lanes > kMostLanes) report(id, "has too many lanes");
      for (int i = 0; i < instruction.type.lanes; ++i) out.lanes[i] = compute(a.lanes[i], b.lanes[i], i);
    };
    if (instruction.type == kIndex && instruction.op >= Op::Add && instruction.op <= Op::Max) {
      out.index = apply_to_indices(instruction.op, a.index, b.index);
      return;
    }
    switch (instruction.op) {
      case Op::Constant: out.index = instruction.integer; return out.lanes.fill(instruction.real);
      case Op::Argument: out.index = arguments_[instruction.integer]; return;
      case Op::Task: out.index = task_; return;
      case Op::Iota: return each_lane([](float, float, int i) { return static_cast<float>(i); });
      case Op::Add: return each_lane([](float x, float y, int) { return x + y; });
      case Op::Subtract: return each_lane([](float x, float y, int) { return x - y; });
      case Op::Multiply:
      case Op::And: return each_lane([](float x, float y, int) { return x * y; });
      case Op::Divide: return each_lane([](float x, float y, int) { return x / y; });
      case Op::Remainder: return;  // Of indices only.
      case Op::Min: return each_lane([](float x, float y, int) { return x < y ? x : y; });
      case Op::Max: return each_lane([](float x, float y, int) { return x > y ? x : y; });
      case Op::MultiplyAdd: return each_lane([&](float x, float y, int i) { return x * y + c.lanes[i]; });
      case Op::Abs: return each_lane([](float x, float, int) { return std::fabs(x); });
      case Op::Sqrt: return each_lane([](float x, float, int) { return std::sqrt(x); });
      case Op::Exp2:
        return each_lane([&](float x, float, int) {
          if (x > 126) report(id, "is given more than 126");
          return std::exp2(x);
        });
      case Op::Less: {
        const bool of_indices = kernel_[instruction.operands[0]].type == kIndex;
        return each_lane([&](float x, float y, int) { return (of_indices ? a.index < b.index : x < y) ? 1.0F : 0.0F; });
      }
      case Op::Not: return each_lane([](float x, float, int) { return 1 - x; });
      case Op::Select:
        out.index = a.lanes[0] != 0 ? b.index : c.index;
        return each_lane([&](float x, float y, int i) { return x != 0 ? y : c.lanes[i]; });
      case Op::ToFloat: out.lanes[0] = static_cast<float>(a.index); return;
      case Op::Splat: return out.lanes.fill(a.lanes[0]);
      case Op::Sum:
        out = a;
        for (int half = kernel_[instruction.operands[0]].type.lanes / 2; half > 0; half /= 2) {
          for (int i = 0; i < half; ++i) out.lanes[i] += out.lanes[half + i];
        }
        return;
      case Op::Load: return load(id, a.index + instruction.integer, out);
      case Op::Store: return store(id, a.index + instruction.integer, b);
      case Op::Prefetch: return;
      case Op::Variable:
      case Op::Get: out = a; return;
      case Op::Set: a = b; return;
      case Op::For:
        for (out.index = a.index; out.index < b.index; out.index += instruction.integer) run(instruction.body);
        return;
      case Op::If:
        if (a.lanes[0] != 0) run(instruction.body);
        return;
    }
  }

  std::span<std::byte> bytes_at(ValueId id, int64_t first, int lanes) const {
    const int memory = kernel_[id].memory;
    const int64_t size = size_of(kernel_.memories[memory].element);
    const int64_t elements = std::ssize(storage_[memory].bytes) / size;
    if (first < 0 || first + lanes > elements) {
      report(id, fmt::format("is out of bounds: {} lanes at {} of {}", lanes, first, elements));
    }
    return storage_[memory].bytes.subspan(first * size, lanes * size);
  }

  void load(ValueId id, int64_t first, Register& out) const {
    const int lanes = kernel_[id].type.lanes;
    const Memory& memory = kernel_.memories[kernel_[id].memory];
    const std::span<const std::byte> bytes = bytes_at(id, first, lanes);
    if (memory.space == Space::Scratch) {
      const std::vector<int64_t>& writers = storage_[kernel_[id].memory].writers;
      for (int i = 0; i < lanes; ++i) {
        if (writers[first + i] != task_) report(id, fmt::format("reads element {} before it is written", first + i));
      }
    }
    if (memory.element == Scalar::I32) {
      int32_t index = 0;
      std::memcpy(&index, bytes.data(), sizeof index);
      out.index = index;
    } else if (memory.element == Scalar::F32) {
      std::memcpy(out.lanes.data(), bytes.data(), bytes.size());
    } else {
      decode_floats(memory.element == Scalar::F16 ? DType::F16 : DType::BF16, bytes, std::span(out.lanes).first(lanes));
    }
  }

  void store(ValueId id, int64_t first, const Register& value) {
    const int lanes = kernel_[kernel_[id].operands[1]].type.lanes;
    const std::span<std::byte> bytes = bytes_at(id, first, lanes);
    const bool shared = kernel_.memories[kernel_[id].memory].space == Space::Output;
    for (int64_t& writer : std::span(storage_[kernel_[id].memory].writers).subspan(first, lanes)) {
      if (shared && writer != kNobody && writer != task_) report(id, fmt::format("races with task {}", writer));
      writer = task_;
    }
    std::memcpy(bytes.data(), value.lanes.data(), bytes.size());
  }

  [[noreturn]] void report(ValueId id, std::string_view problem) const {
    fail(Fault::Internal, "in task {} of kernel '{}', '{}' {}", task_, kernel_.name, print_instruction(kernel_, id),
         problem);
  }

  const Kernel& kernel_;
  std::span<const int64_t> arguments_;
  std::vector<Register> registers_;
  std::vector<Storage> storage_;
  int64_t task_ = 0;
};

}  // namespace

void interpret(const Kernel& kernel, std::span<const std::span<std::byte>> buffers, std::span<const int64_t> arguments,
               int64_t first_task, int64_t tasks) {
  Machine machine(kernel, buffers, arguments);
  for (int64_t task = first_task; task < first_task + tasks; ++task) machine.run_task(task);
}

}  // namespace sfumato::kernel
