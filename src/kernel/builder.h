#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernel/kernel.h"

namespace sfumato::kernel {

class Builder;

/// A value in the kernel being built. Arithmetic on values appends instructions.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  Type type() const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = kNoValue;
};

/// A value, or a literal that takes the type of the value beside it.
struct Term {
  Term(Value given) : value(given) {}
  Term(std::integral auto literal) : integer(literal), real(static_cast<float>(literal)) {}
  Term(std::floating_point auto literal) : real(static_cast<float>(literal)) {}

  bool is_literal() const { return value.id() == kNoValue; }

  Value value;
  int64_t integer = 0;
  float real = 0;
};

// A scalar beside a vector is repeated in every lane.
Value operator+(Term a, Term b);
Value operator-(Term a, Term b);
Value operator*(Term a, Term b);
Value operator/(Term a, Term b);
Value operator%(Term a, Term b);
Value operator<(Term a, Term b);
Value operator&(Value a, Value b);
Value operator!(Value a);
Value min(Term a, Term b);
Value max(Term a, Term b);
Value multiply_add(Term a, Term b, Term c);
Value select(Value condition, Term a, Term b);
Value abs(Value x);
Value sqrt(Value x);
Value exp2(Value x);
Value to_float(Value index);
Value splat(Value x, int lanes);
Value sum_lanes(Value x);
Value max_lanes(Value x);
Value extract(Value x, int first, int lanes = 1);
Value join(Value a, Value b);
/// Of one, two or four parts.
Value join(std::span<const Value> parts);
/// A lane of each in turn.
Value weave(Value a, Value b);

Value shuffle_xor(Value x, int mask);
Value matrix_multiply_add(Value left, Value right, Value sums);
Value unpack(Value sums);
Value pack_sums(Value held);
Value pack_left(Value first_columns, Value last_columns);

/// An element of a memory.
struct Address {
  int memory = -1;
  Value index;

  Address operator+(Term offset) const { return {memory, index + offset}; }
  Value load(int lanes = 1) const;
  /// With the index counted in fields.
  Value load(Field field, int lanes) const;
  void store(Value value) const;
  void prefetch() const;
  /// Of zeros, if `wanted` is false.
  void copy_from(const Address& source, int lanes, std::optional<Value> wanted) const;
  Value load_fragment(Scalar fragment, int64_t stride) const;
  Value load_transposed(int64_t stride) const;
  void store_fragment(Value sums, int64_t stride) const;
};

class Variable {
 public:
  explicit Variable(Value initial);
  Value get() const;
  void set(Value value) const;

 private:
  Value declaration_;
};

/// Writes a kernel in the order in which it runs, and folds nothing: that is the simplifier's job.
class Builder {
 public:
  explicit Builder(std::string name, std::optional<Group> group = {});
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// For a CPU's kernel. A GPU's has its atom in its group.
  void use_atom(std::optional<MatrixAtom> atom) { kernel_.cpu_atom = atom; }

  Address buffer(std::string name, Space space, Scalar element);
  Address scratch(std::string name, int64_t elements, Scalar element = Scalar::F32);
  /// Asking again by the same name gives the same memory, large enough for both.
  Address shared(const std::string& name, Scalar element, int64_t elements);
  Value argument(std::string name);
  Value task();
  Value thread();

  Value index(Term term);
  Value constant(float value, int lanes = 1);
  Value iota(int lanes);
  Value zero_sums();

  void barrier() { append({Op::Barrier}); }
  void commit_copies() { append({Op::CommitCopies}); }
  void await_copies(int still_pending) { append({.op = Op::AwaitCopies, .integer = still_pending}); }

  void loop(Term begin, Term end, int64_t step, const std::function<void(Value)>& body);
  void loop(Term end, const std::function<void(Value)>& body) { loop(0, end, 1, body); }
  /// Over one of `shares` runs, as even as can be, that cover 0 to `end` between them.
  void loop_over_share(int64_t end, Value share, Value shares, const std::function<void(Value)>& body);
  /// With no condition, always.
  void when(std::optional<Value> condition, const std::function<void()>& body);

  Value append(Instruction instruction);
  const Kernel& kernel() const { return kernel_; }

 private:
  /// For values that any part of the kernel may use, wherever they were first asked for.
  Value append_outermost(Instruction instruction);
  Address declare(Memory memory);
  void within(ValueId owner, const std::function<void()>& body);

  Kernel kernel_;
  std::vector<ValueId> open_;
};

}  // namespace sfumato::kernel
