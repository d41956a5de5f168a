#include "kernel/builder.h"

#include <algorithm>
#include <initializer_list>

#include "base/error.h"

namespace sfumato::kernel {
namespace {

/// The widest value among the terms, whose type the others take.
Value widest(std::initializer_list<Term> terms) {
  Value found;
  for (const Term& term : terms) {
    if (!term.is_literal() && (found.id() == kNoValue || term.value.type().lanes > found.type().lanes)) {
      found = term.value;
    }
  }
  ensure(found.id() != kNoValue, "an operation on literals alone has no type");
  return found;
}

ValueId like(Value model, const Term& term) {
  const Type type = model.type();
  if (!term.is_literal()) return splat(term.value, type.lanes).id();
  return (type == kIndex ? model.builder().index(term) : model.builder().constant(term.real, type.lanes)).id();
}

Value binary(Op op, const Term& a, const Term& b) {
  const Value model = widest({a, b});
  const Type type = op == Op::Less ? Type{Scalar::Bool, model.type().lanes} : model.type();
  return model.builder().append({op, type, {like(model, a), like(model, b), kNoValue}});
}

Value unary(Op op, Type type, Value x) { return x.builder().append({op, type, {x.id(), kNoValue, kNoValue}}); }

Value access_fragment(Op op, Scalar result, const Address& at, int64_t stride, Value stored = {}) {
  Builder& builder = at.index.builder();
  return builder.append({.op = op,
                         .type = {result},
                         .operands = {at.index.id(), builder.index(stride).id(), stored.id()},
                         .memory = at.memory});
}

}  // namespace

Type Value::type() const { return builder_->kernel()[id_].type; }

Value operator+(Term a, Term b) { return binary(Op::Add, a, b); }
Value operator-(Term a, Term b) { return binary(Op::Subtract, a, b); }
Value operator*(Term a, Term b) { return binary(Op::Multiply, a, b); }
Value operator/(Term a, Term b) { return binary(Op::Divide, a, b); }
Value operator%(Term a, Term b) { return binary(Op::Remainder, a, b); }
Value operator<(Term a, Term b) { return binary(Op::Less, a, b); }
Value operator&(Value a, Value b) { return binary(Op::And, a, b); }
Value operator!(Value a) { return unary(Op::Not, a.type(), a); }
Value min(Term a, Term b) { return binary(Op::Min, a, b); }
Value max(Term a, Term b) { return binary(Op::Max, a, b); }
Value abs(Value x) { return unary(Op::Abs, x.type(), x); }
Value sqrt(Value x) { return unary(Op::Sqrt, x.type(), x); }
Value exp2(Value x) { return unary(Op::Exp2, x.type(), x); }
Value to_float(Value index) { return unary(Op::ToFloat, f32(), index); }
Value splat(Value x, int lanes) { return x.type().lanes == lanes ? x : unary(Op::Splat, {x.type().scalar, lanes}, x); }
Value sum_lanes(Value x) { return x.type().lanes == 1 ? x : unary(Op::Sum, f32(), x); }

Value max_lanes(Value x) {
  return x.type().lanes == 1 ? x : x.builder().append({Op::Sum, f32(), {x.id(), kNoValue, kNoValue}, 1});
}

Value extract(Value x, int first, int lanes) {
  if (lanes == x.type().lanes) return x;
  return x.builder().append({Op::Extract, f32(lanes), {x.id(), kNoValue, kNoValue}, first});
}

Value join(Value a, Value b) {
  return a.builder().append({Op::Join, f32(2 * a.type().lanes), {a.id(), b.id(), kNoValue}});
}

Value join(std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0];
  const Value first = join(parts.first(parts.size() / 2));
  return join(first, join(parts.last(parts.size() / 2)));
}

Value weave(Value a, Value b) {
  return a.builder().append({Op::Join, f32(2 * a.type().lanes), {a.id(), b.id(), kNoValue}, 1});
}

Value shuffle_xor(Value x, int mask) {
  return x.builder().append({Op::ShuffleXor, f32(), {x.id(), kNoValue, kNoValue}, mask});
}

Value matrix_multiply_add(Value left, Value right, Value sums) {
  return sums.builder().append({Op::MatrixMultiplyAdd, sums.type(), {left.id(), right.id(), sums.id()}});
}

Value unpack(Value sums) { return unary(Op::Unpack, f32(4), sums); }
Value pack_sums(Value held) { return unary(Op::Pack, {Scalar::Sums}, held); }

Value pack_left(Value first_columns, Value last_columns) {
  return first_columns.builder().append({Op::Pack, {Scalar::Left}, {first_columns.id(), last_columns.id(), kNoValue}});
}

Value multiply_add(Term a, Term b, Term c) {
  const Value model = widest({a, b, c});
  return model.builder().append({Op::MultiplyAdd, model.type(), {like(model, a), like(model, b), like(model, c)}});
}

Value select(Value condition, Term a, Term b) {
  const Value model = a.is_literal() && b.is_literal() ? condition.builder().index(a) : widest({a, b});
  return model.builder().append({Op::Select, model.type(), {like(model, condition), like(model, a), like(model, b)}});
}

Value Address::load(int lanes) const {
  Builder& builder = index.builder();
  const Type type = builder.kernel().memories[memory].element == Scalar::I32 ? kIndex : f32(lanes);
  return builder.append({.op = Op::Load, .type = type, .operands = {index.id(), kNoValue, kNoValue}, .memory = memory});
}

Value Address::load(Field field, int lanes) const {
  return index.builder().append({.op = Op::Load,
                                 .type = f32(lanes),
                                 .operands = {index.id(), kNoValue, kNoValue},
                                 .memory = memory,
                                 .field = field});
}

void Address::store(Value value) const {
  index.builder().append({.op = Op::Store, .operands = {index.id(), value.id(), kNoValue}, .memory = memory});
}

void Address::prefetch() const {
  index.builder().append({.op = Op::Prefetch, .operands = {index.id(), kNoValue, kNoValue}, .memory = memory});
}

void Address::copy_from(const Address& source, int lanes, std::optional<Value> wanted) const {
  index.builder().append({.op = Op::Copy,
                          .type = {Scalar::Void, lanes},
                          .operands = {index.id(), source.index.id(), wanted.value_or(Value()).id()},
                          .memory = memory,
                          .source = source.memory});
}

Value Address::load_fragment(Scalar fragment, int64_t stride) const {
  return access_fragment(Op::LoadFragment, fragment, *this, stride);
}

Value Address::load_transposed(int64_t stride) const {
  return access_fragment(Op::LoadTransposed, Scalar::Right, *this, stride);
}

void Address::store_fragment(Value sums, int64_t stride) const {
  access_fragment(Op::StoreFragment, Scalar::Void, *this, stride, sums);
}

Variable::Variable(Value initial) : declaration_(unary(Op::Variable, initial.type(), initial)) {}

Value Variable::get() const { return unary(Op::Get, declaration_.type(), declaration_); }

void Variable::set(Value value) const {
  value.builder().append({Op::Set, {}, {declaration_.id(), value.id(), kNoValue}});
}

Builder::Builder(std::string name, std::optional<Group> group) : kernel_{.name = std::move(name), .group = group} {}

Address Builder::buffer(std::string name, Space space, Scalar element) {
  return declare({std::move(name), space, element});
}

Address Builder::scratch(std::string name, int64_t elements, Scalar element) {
  return declare({std::move(name), Space::Scratch, element, elements});
}

Address Builder::shared(const std::string& name, Scalar element, int64_t elements) {
  const auto found = std::ranges::find(kernel_.memories, name, &Memory::name);
  if (found == kernel_.memories.end()) return declare({name, Space::Shared, element, elements});
  found->elements = std::max(found->elements, elements);
  return {static_cast<int>(found - kernel_.memories.begin()), index(0)};
}

Address Builder::declare(Memory memory) {
  kernel_.memories.push_back(std::move(memory));
  return {static_cast<int>(kernel_.memories.size()) - 1, index(0)};
}

Value Builder::argument(std::string name) {
  kernel_.arguments.push_back(std::move(name));
  return append_outermost({.op = Op::Argument, .type = kIndex, .integer = std::ssize(kernel_.arguments) - 1});
}

Value Builder::task() { return append_outermost({Op::Task, kIndex}); }

Value Builder::thread() { return append_outermost({Op::Thread, kIndex}); }

Value Builder::index(Term term) {
  if (!term.is_literal()) return term.value;
  return append_outermost({.op = Op::Constant, .type = kIndex, .integer = term.integer});
}

Value Builder::constant(float value, int lanes) {
  return append_outermost({.op = Op::Constant, .type = f32(lanes), .real = value});
}

Value Builder::iota(int lanes) { return append_outermost({Op::Iota, f32(lanes)}); }

Value Builder::zero_sums() { return append_outermost({Op::Constant, {Scalar::Sums}}); }

void Builder::loop(Term begin, Term end, int64_t step, const std::function<void(Value)>& body) {
  const auto id = static_cast<ValueId>(kernel_.instructions.size());
  kernel_.instructions.push_back({.op = Op::For, .type = kIndex, .integer = step});
  const std::array operands{index(begin).id(), index(end).id(), kNoValue};
  kernel_.instructions[id].operands = operands;
  within(id, [&] { body({*this, id}); });
}

void Builder::loop_over_share(int64_t end, Value share, Value shares, const std::function<void(Value)>& body) {
  const Value length = (shares + (end - 1)) / shares;
  const Value first = share * length;
  loop(first, min(first + length, end), 1, body);
}

void Builder::when(std::optional<Value> condition, const std::function<void()>& body) {
  if (!condition) return body();
  kernel_.instructions.push_back({Op::If, {}, {condition->id(), kNoValue, kNoValue}});
  within(static_cast<ValueId>(kernel_.instructions.size()) - 1, body);
}

// The owner joins its block only once its body is done, so that what the body adds to outer blocks comes before it.
void Builder::within(ValueId owner, const std::function<void()>& body) {
  open_.push_back(owner);
  body();
  open_.pop_back();
  (open_.empty() ? kernel_.body : kernel_.instructions[open_.back()].body).push_back(owner);
}

Value Builder::append(Instruction instruction) {
  if (open_.empty()) return append_outermost(std::move(instruction));
  const auto id = static_cast<ValueId>(kernel_.instructions.size());
  kernel_.instructions.push_back(std::move(instruction));
  kernel_.instructions[open_.back()].body.push_back(id);
  return {*this, id};
}

Value Builder::append_outermost(Instruction instruction) {
  const auto id = static_cast<ValueId>(kernel_.instructions.size());
  kernel_.instructions.push_back(std::move(instruction));
  kernel_.body.push_back(id);
  return {*this, id};
}

}  // namespace sfumato::kernel
