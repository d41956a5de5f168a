#include "kernel/interpreter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <numeric>

#include "base/dtype.h"
#include "kernel/arithmetic.h"
#include "kernel/checked_memory.h"
#include "kernel/printer.h"

namespace sfumato::kernel {
namespace {

/// A value in every thread of a task. Bools are reals of 0 and 1. A fragment is a row-major matrix for each subgroup.
struct Register {
  std::vector<int64_t> indices;
  std::vector<float> reals;
  /// Reals for each thread.
  int width = 0;

  std::span<float> of(int thread) { return {reals.data() + thread * width, static_cast<size_t>(width)}; }
};

using Threads = std::vector<int>;

/// Runs all the threads of a task in step. A real GPU does not, which is what the checks for races make up for.
class Machine {
 public:
  Machine(const Kernel& kernel, std::span<const std::span<std::byte>> buffers, std::span<const int64_t> arguments)
      : kernel_(kernel),
        arguments_(arguments),
        atom_(kernel.atom().value_or(MatrixAtom{})),
        everyone_(kernel.group ? kernel.group->threads : 1) {
    ensure(arguments.size() == kernel.arguments.size(), "kernel '{}' got {} arguments", kernel.name, arguments.size());
    std::iota(everyone_.begin(), everyone_.end(), 0);
    size_t bound = 0;
    memories_.reserve(kernel.memories.size());
    for (const Memory& memory : kernel.memories) {
      ensure(!is_buffer(memory.space) || bound < buffers.size(), "kernel '{}' lacks a buffer", kernel.name);
      memories_.emplace_back(memory, is_buffer(memory.space) ? buffers[bound++] : std::span<std::byte>());
    }
    for (const Instruction& instruction : kernel.instructions) registers_.push_back(register_for(instruction.type));
  }

  void run_task(int64_t task) {
    task_ = task;
    task_start_ = ++time_;
    copies_ = {{}};
    run(kernel_.body, everyone_);
    ensure(std::ranges::all_of(copies_, &std::vector<Copied>::empty), "kernel '{}' ends before its copies are awaited",
           kernel_.name);
  }

 private:
  struct Copied {
    int memory;
    int64_t first;
    int count;
  };

  /// Rows and columns.
  std::pair<int, int> extents_of(Scalar fragment) const {
    if (fragment == Scalar::Left) return {atom_.rows, atom_.depth};
    return {fragment == Scalar::Right ? atom_.depth : atom_.rows, atom_.columns};
  }

  Register register_for(Type type) const {
    if (type.scalar == Scalar::Void) return {};
    if (type == kIndex) return {.indices = std::vector<int64_t>(everyone_.size())};
    const auto [rows, columns] = extents_of(type.scalar);
    const int width = is_fragment(type.scalar) ? rows * columns / atom_.threads : type.lanes;
    return {.reals = std::vector<float>(everyone_.size() * width), .width = width};
  }

  Register& operand(ValueId id, int index) { return registers_[std::max(kernel_[id].operands[index], 0)]; }

  void run(const Block& block, const Threads& active) {
    for (const ValueId id : block) {
      const Instruction& instruction = kernel_[id];
      if (instruction.type == kIndex && is_pure(instruction.op)) {
        for (const int thread : active) registers_[id].indices[thread] = compute_index(id, thread);
      } else if (is_pure(instruction.op)) {
        compute_reals(id, active);
      } else if (is_collective(instruction.op)) {
        cooperate(id);
      } else {
        execute(id, active);
      }
    }
  }

  int64_t compute_index(ValueId id, int thread) {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Constant: return instruction.integer;
      case Op::Argument: return arguments_[instruction.integer];
      case Op::Task: return task_;
      case Op::Thread: return thread;
      case Op::Select: return operand(id, operand(id, 0).reals[thread] != 0 ? 1 : 2).indices[thread];
      default: return apply_to_indices(instruction.op, operand(id, 0).indices[thread], operand(id, 1).indices[thread]);
    }
  }

  void compute_reals(ValueId id, const Threads& active) {
    const Instruction& instruction = kernel_[id];
    Register& first = operand(id, 0);
    Register& second = operand(id, 1);
    const std::vector<float>& a = first.reals;
    const std::vector<float>& b = second.reals;
    const std::vector<float>& c = operand(id, 2).reals;
    Register& out = registers_[id];
    const auto by_lane = [&](auto compute) {
      for (const int thread : active) {
        for (int lane = 0; lane < out.width; ++lane) out.reals[thread * out.width + lane] = compute(thread, lane);
      }
    };
    const auto each = [&](auto compute) {
      by_lane([&](int thread, int lane) { return compute(thread * out.width + lane); });
    };
    switch (instruction.op) {
      case Op::Constant: return each([&](int) { return instruction.real; });
      case Op::Iota: return by_lane([](int, int lane) { return static_cast<float>(lane); });
      case Op::Add: return each([&](int i) { return a[i] + b[i]; });
      case Op::Subtract: return each([&](int i) { return a[i] - b[i]; });
      case Op::Multiply:
      case Op::And: return each([&](int i) { return a[i] * b[i]; });
      case Op::Divide: return each([&](int i) { return a[i] / b[i]; });
      case Op::Min: return each([&](int i) { return a[i] < b[i] ? a[i] : b[i]; });
      case Op::Max: return each([&](int i) { return a[i] > b[i] ? a[i] : b[i]; });
      case Op::MultiplyAdd: return each([&](int i) { return a[i] * b[i] + c[i]; });
      case Op::Abs: return each([&](int i) { return std::fabs(a[i]); });
      case Op::Sqrt: return each([&](int i) { return std::sqrt(a[i]); });
      case Op::Exp2:
        return each([&](int i) {
          if (a[i] > 126) report(id, "is given more than 126");
          return std::exp2(a[i]);
        });
      case Op::Less: return each([&](int i) { return a.empty() ? first.indices[i] < second.indices[i] : a[i] < b[i]; });
      case Op::Not: return each([&](int i) { return 1 - a[i]; });
      case Op::Select: return each([&](int i) { return a[i] != 0 ? b[i] : c[i]; });
      case Op::ToFloat: return each([&](int i) { return static_cast<float>(first.indices[i]); });
      case Op::Splat: return by_lane([&](int thread, int) { return a[thread]; });
      case Op::Extract:
        return by_lane([&](int thread, int lane) { return first.of(thread)[instruction.integer + lane]; });
      case Op::Join:
        return by_lane([&](int thread, int lane) {
          if (instruction.integer == 1) return (lane % 2 == 0 ? first : second).of(thread)[lane / 2];
          return (lane < first.width ? first : second).of(thread)[lane % first.width];
        });
      case Op::Sum:
        return by_lane([&](int thread, int) {
          return instruction.integer == 1 ? std::ranges::max(first.of(thread)) : sum_of(first.of(thread), 0, 1);
        });
      default: report(id, "makes no reals");
    }
  }

  /// Of every `step`th lane from `lane` on.
  static float sum_of(std::span<const float> lanes, size_t lane, size_t step) {
    return step == lanes.size() ? lanes[lane] : sum_of(lanes, lane, 2 * step) + sum_of(lanes, lane + step, 2 * step);
  }

  void execute(ValueId id, const Threads& active) {
    const Instruction& instruction = kernel_[id];
    Register& a = operand(id, 0);
    Register& b = operand(id, 1);
    Register& out = registers_[id];
    const auto those = [](Threads threads, auto holds) {
      std::erase_if(threads, std::not_fn(holds));
      return threads;
    };
    switch (instruction.op) {
      case Op::Load:
        for (const int thread : active) load(id, thread, a.indices[thread] + instruction.integer);
        return;
      case Op::Store:
        for (const int thread : active) store(id, thread, a.indices[thread] + instruction.integer, b.of(thread));
        return;
      case Op::Copy:
        for (const int thread : active) copy(id, thread, a.indices[thread] + instruction.integer, b.indices[thread]);
        return;
      case Op::Variable:
      case Op::Get: return assign(out, a, active);
      case Op::Set: return assign(a, b, active);
      case Op::For:
        assign(out, a, active);
        for (Threads left = active;;) {
          left = those(std::move(left), [&](int thread) { return out.indices[thread] < b.indices[thread]; });
          if (left.empty()) return;
          run(instruction.body, left);
          for (const int thread : left) out.indices[thread] += instruction.integer;
        }
      case Op::If:
        if (const Threads taking = those(active, [&](int thread) { return a.reals[thread] != 0; }); !taking.empty()) {
          run(instruction.body, taking);
        }
        return;
      default: return;
    }
  }

  static void assign(Register& to, Register& from, const Threads& active) {
    for (const int thread : active) {
      if (to.width == 0) to.indices[thread] = from.indices[thread];
      std::ranges::copy(from.of(thread), to.of(thread).begin());
    }
  }

  std::span<std::byte> to_read(ValueId id, int memory, int thread, int64_t first, int count) {
    check(id, thread, memories_[memory].read({task_, task_start_, time_, thread}, first, count), first, count);
    return memories_[memory].bytes(first, count);
  }

  std::span<std::byte> to_write(ValueId id, int thread, int64_t first, int count) {
    CheckedMemory& memory = memories_[kernel_[id].memory];
    check(id, thread, memory.write({task_, task_start_, time_, thread}, first, count), first, count);
    return memory.bytes(first, count);
  }

  void check(ValueId id, int thread, const std::string& fault, int64_t first, int count) const {
    if (!fault.empty()) report(id, fault);
    // A fragment's rows need only start on 16 bytes.
    const int alignment =
        thread == Accessor::kSeveralThreads ? 16 / size_of(kernel_.memories[kernel_[id].memory].element) : count;
    if (kernel_.group && first % alignment != 0) report(id, fmt::format("is misaligned: {} lanes at {}", count, first));
  }

  DType dtype_at(ValueId id) const { return dtype_of(kernel_.memories[kernel_[id].memory].element); }

  void load_fields(ValueId id, int thread, int64_t first) {
    const Instruction& load = kernel_[id];
    const int bits = bits_of(load.field);
    const int lanes = load.type.lanes;
    if (first < 0 || first % std::min(lanes, 32 / bits) != 0) {
      report(id, fmt::format("is misaligned: {} lanes at {}", lanes, first));
    }
    const std::span<std::byte> words = to_read(id, load.memory, thread, first * bits / 32, (lanes * bits + 31) / 32);
    for (int64_t bit = first * bits % 32; float& value : registers_[id].of(thread)) {
      uint32_t word = 0;
      std::memcpy(&word, &words[bit / 32 * sizeof word], sizeof word);
      const int32_t field = static_cast<int32_t>(word << (32 - bits - bit % 32)) >> (32 - bits);
      value = load.field == Field::F16 ? half_to_float(static_cast<uint16_t>(field)) : static_cast<float>(field);
      bit += bits;
    }
  }

  void load(ValueId id, int thread, int64_t first) {
    if (kernel_[id].field != Field::Whole) return load_fields(id, thread, first);
    const std::span<std::byte> bytes = to_read(id, kernel_[id].memory, thread, first, kernel_[id].type.lanes);
    if (kernel_[id].type != kIndex) return decode_floats(dtype_at(id), bytes, registers_[id].of(thread));
    int32_t index = 0;
    std::memcpy(&index, bytes.data(), sizeof index);
    registers_[id].indices[thread] = index;
  }

  void store(ValueId id, int thread, int64_t first, std::span<const float> values) {
    const std::span<std::byte> bytes = to_write(id, thread, first, static_cast<int>(values.size()));
    if (size_of(dtype_at(id)) > 1) return encode_floats(dtype_at(id), values, bytes);
    const float middle = dtype_at(id) == DType::U8 ? 128 : 0;
    std::ranges::transform(values, bytes.begin(), [&](float value) {
      const float whole = std::isnan(value) ? middle : std::nearbyint(value);
      if (std::abs(whole - middle) > 127) report(id, fmt::format("is given {}, which is out of range", value));
      return static_cast<std::byte>(static_cast<int>(whole));
    });
  }

  void copy(ValueId id, int thread, int64_t to, int64_t from) {
    const Instruction& instruction = kernel_[id];
    const int count = instruction.type.lanes;
    const std::span<std::byte> bytes = to_write(id, thread, to, count);
    if (instruction.operands[2] == kNoValue || operand(id, 2).reals[thread] != 0) {
      std::ranges::copy(to_read(id, instruction.source, thread, from, count), bytes.begin());
    } else {
      std::ranges::fill(bytes, std::byte{0});
    }
    memories_[instruction.memory].delay(to, count);
    copies_.back().push_back({instruction.memory, to, count});
  }

  void cooperate(ValueId id) {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Barrier: ++time_; return;
      case Op::CommitCopies: copies_.emplace_back(); return;
      case Op::AwaitCopies:
        // The last group is still open.
        for (; std::ssize(copies_) > instruction.integer + 1; copies_.pop_front()) {
          for (const auto& [memory, first, count] : copies_.front()) memories_[memory].arrive(time_, first, count);
        }
        return;
      case Op::ShuffleXor:
        for (const int thread : everyone_)
          registers_[id].reals[thread] = operand(id, 0).reals[thread ^ instruction.integer];
        return;
      default:
        for (int leader = 0; leader < std::ssize(everyone_); leader += atom_.threads) use_fragments(id, leader);
    }
  }

  /// For the subgroup that starts at thread `leader`.
  void use_fragments(ValueId id, int leader) {
    const auto part = [&](Register& whole) { return whole.of(leader).data(); };
    const float* a = part(operand(id, 0));
    const float* b = part(operand(id, 1));
    float* out = part(registers_[id]);
    const int size = atom_.rows * atom_.columns;
    // Where the known layout has the subgroup's i-th lane, in a matrix `width` wide.
    const auto place = [](int i, int width) { return (i / 16 + i / 2 % 2 * 8) * width + i / 4 % 4 * 2 + i % 2; };
    switch (kernel_[id].op) {
      case Op::MatrixMultiplyAdd:
        std::copy_n(part(operand(id, 2)), size, out);
        for (int row = 0; row < atom_.rows; ++row) {
          for (int k = 0; k < atom_.depth; ++k) {
            for (int column = 0; column < atom_.columns; ++column) {
              out[row * atom_.columns + column] += a[row * atom_.depth + k] * b[k * atom_.columns + column];
            }
          }
        }
        return;
      case Op::Unpack:
        for (int i = 0; i < size; ++i) out[i] = a[place(i, atom_.columns)];
        return;
      case Op::Pack:
        for (int i = 0; i < size; ++i) {
          if (kernel_[id].type.scalar == Scalar::Sums) {
            out[place(i, atom_.columns)] = a[i];
          } else {
            out[place(i, atom_.depth)] = as_factor(a[i]);
            out[place(i, atom_.depth) + atom_.columns] = as_factor(b[i]);
          }
        }
        return;
      default: move_fragment(id, leader, kernel_[id].op == Op::StoreFragment ? part(operand(id, 2)) : out);
    }
  }

  float as_factor(float value) const {
    std::array<std::byte, 2> bytes{};
    encode_floats(atom_.factors, {&value, 1}, bytes);
    decode_floats(atom_.factors, bytes, {&value, 1});
    return value;
  }

  void move_fragment(ValueId id, int leader, float* matrix) {
    const Instruction& instruction = kernel_[id];
    const auto starts = std::span(operand(id, 0).indices).subspan(leader, atom_.threads);
    if (std::ranges::count(starts, starts[0]) != atom_.threads) report(id, "has an address that varies in a subgroup");
    const auto line = [&](int index) {
      return starts[0] + instruction.integer + index * operand(id, 1).indices[leader];
    };
    const auto [rows, columns] = extents_of(instruction.type.scalar);
    const bool by_column = instruction.op == Op::LoadTransposed;
    const int weave = !kernel_.group && instruction.type.scalar == Scalar::Right ? atom_.weave() : 1;
    const int accessor = kernel_.group ? Accessor::kSeveralThreads : 0;
    const int count = by_column ? rows : weave * columns;
    std::vector<float> values(count);
    for (int index = 0; index < rows * columns / count; ++index) {
      if (instruction.op == Op::StoreFragment) {
        store(id, accessor, line(index), {matrix + index * columns, values.size()});
        continue;
      }
      decode_floats(dtype_at(id), to_read(id, instruction.memory, accessor, line(index), count), values);
      for (int i = 0; i < count; ++i) {
        matrix[by_column ? i * columns + index : (index * weave + i % weave) * columns + i / weave] = values[i];
      }
    }
  }

  [[noreturn]] void report(ValueId id, std::string_view problem) const {
    fail(Fault::Internal, "in task {} of kernel '{}', '{}' {}", task_, kernel_.name, print_instruction(kernel_, id),
         problem);
  }

  const Kernel& kernel_;
  std::span<const int64_t> arguments_;
  const MatrixAtom atom_;
  Threads everyone_;
  std::vector<Register> registers_;
  std::vector<CheckedMemory> memories_;
  /// Copies that have not been awaited, in groups, oldest first.
  std::deque<std::vector<Copied>> copies_;
  int64_t task_ = 0;
  int64_t task_start_ = 0;
  int64_t time_ = 0;
};

}  // namespace

void interpret(const Kernel& kernel, std::span<const std::span<std::byte>> buffers, std::span<const int64_t> arguments,
               int64_t first_task, int64_t tasks) {
  Machine machine(kernel, buffers, arguments);
  for (int64_t task = first_task; task < first_task + tasks; ++task) machine.run_task(task);
}

}  // namespace sfumato::kernel
