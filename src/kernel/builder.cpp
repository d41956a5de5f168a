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

void Address::store(Value value) const {
  index.builder().append({.op = Op::Store, .operands = {index.id(), value.id(), kNoValue}, .memory = memory});
}

void Address::prefetch() const {
  index.builder().append({.op = Op::Prefetch, .operands = {index.id(), kNoValue, kNoValue}, .memory = memory});
}

Variable::Variable(Value initial) : declaration_(unary(Op::Variable, initial.type(), initial)) {}

Value Variable::get() const { return unary(Op::Get, declaration_.type(), declaration_); }

void Variable::set(Value value) const {
  value.builder().append({Op::Set, {}, {declaration_.id(), value.id(), kNoValue}});
}

Builder::Builder(std::string name) { kernel_.name = std::move(name); }

Address Builder::buffer(std::string name, Space space, Scalar element) {
  return declare({std::move(name), space, element});
}

Address Builder::scratch(std::string name, int64_t floats) {
  return declare({std::move(name), Space::Scratch, Scalar::F32, floats});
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

Value Builder::index(Term term) {
  if (!term.is_literal()) return term.value;
  return append_outermost({.op = Op::Constant, .type = kIndex, .integer = term.integer});
}

Value Builder::constant(float value, int lanes) {
  return append_outermost({.op = Op::Constant, .type = f32(lanes), .real = value});
}

Value Builder::iota(int lanes) { return append_outermost({Op::Iota, f32(lanes)}); }

void Builder::loop(Term begin, Term end, int64_t step, const std::function<void(Value)>& body) {
  const auto id = static_cast<ValueId>(kernel_.instructions.size());
  kernel_.instructions.push_back({.op = Op::For, .type = kIndex, .integer = step});
  const std::array operands{index(begin).id(), index(end).id(), kNoValue};
  kernel_.instructions[id].operands = operands;
  within(id, [&] { body({*this, id}); });
}

void Builder::when(Value condition, const std::function<void()>& body) {
  kernel_.instructions.push_back({Op::If, {}, {condition.id(), kNoValue, kNoValue}});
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
