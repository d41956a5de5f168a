#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "kernel/kernel.h"

namespace sfumato::codegen {

/// Prints a GPU kernel in a language of C's family. It knows arithmetic and control flow. Each language adds its
/// declarations, its memory and its collective ops, and overrides whatever it spells differently.
///
/// Values are named `v` and their number. Constants, arguments and rearrangements of lanes are printed where they are
/// used. Arithmetic that needs no vector form is printed lane by lane, which costs a GPU nothing.
class SourceWriter {
 public:
  virtual ~SourceWriter() = default;

 protected:
  using ValueId = kernel::ValueId;

  explicit SourceWriter(const kernel::Kernel& kernel) : kernel_(kernel) {}

  /// Prints the kernel's code, which expects `task`, `thread_index` and every `argument_name` to be signed integers.
  void write_body() { write_block(kernel_.body); }
  void line(std::string_view text);
  /// `opening` and a brace, what `body` prints, and `closing`.
  void braced(std::string_view opening, const std::function<void()>& body, std::string_view closing = "}");
  std::string take_text() { return std::move(text_); }

  /// An expression for a value that has been computed, that needs no parentheses.
  std::string value(ValueId id) const;
  std::string lane(ValueId id, int index) const;
  std::string operand(ValueId id, int index) const { return value(kernel_[id].operands[index]); }
  /// The element that a memory op addresses.
  std::string element_index(ValueId id) const;
  /// A value of `type` whose lanes are given one by one.
  std::string by_lane(kernel::Type type, const std::function<std::string(int)>& make_lane) const;
  /// Declares the instruction's value.
  void define(ValueId id, std::string_view initial);

  std::string memory_name(int memory) const;
  std::string argument_name(int64_t argument) const;
  bool uses(kernel::Op op) const;
  bool uses(kernel::Field field) const;

  virtual std::string type_name(kernel::Type type) const = 0;
  /// One lane of a Constant.
  virtual std::string literal(ValueId id) const;
  /// All that comes before the `=`.
  virtual std::string declaration(kernel::Type type, std::string_view name, bool is_variable) const;
  /// A vector, from its lanes with commas between.
  virtual std::string construct(kernel::Type type, std::string_view lanes) const;
  virtual std::string convert(std::string_view type, std::string_view scalar) const;
  virtual std::string choose(std::string_view condition, std::string_view chosen, std::string_view otherwise) const;
  virtual std::string unsigned_name() const = 0;
  /// An element of an I32 memory.
  virtual std::string word_at(int memory, std::string_view index) const;
  /// The f16 in the low bits of an unsigned word, as a float. Even a subnormal is exact, since it may be a scale.
  virtual std::string widen_field(std::string_view word) const = 0;
  /// Of Abs, Sqrt, Exp2 or MultiplyAdd.
  virtual std::string function_name(kernel::Op op) const;
  /// Whether operators and those functions take vectors.
  virtual bool has_vector_arithmetic() const { return true; }
  /// One lane of a pure op.
  virtual std::string lane_expression(ValueId id, int index) const;
  /// The whole value of a pure op. Languages add loads, shuffles, and fragments, zero Sums among them.
  virtual std::string expression(ValueId id) const;
  /// Defines a value as its `expression`, or prints a Set, For or If. Languages add the other ops that make no value.
  virtual void write_instruction(ValueId id);

  const kernel::Kernel& kernel_;

 private:
  void write_block(const kernel::Block& block);
  void write_field_load(ValueId id);
  /// For the ops that look the same on vectors and scalars. Otherwise empty.
  std::string arithmetic(kernel::Op op, std::span<const std::string> operands) const;

  std::string text_;
  size_t indent_ = 0;
};

/// The fewest lanes that any load, store or copy moves to or from the memory, for languages that give it one type.
int narrowest_access(const kernel::Kernel& kernel, int memory);

}  // namespace sfumato::codegen
