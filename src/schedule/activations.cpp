#include "schedule/activations.h"

#include <numbers>

#include "base/error.h"

namespace sfumato::schedule {

using kernel::Value;

namespace {

/// x times the logistic function of `slope` x.
Value sigmoid_weighted(Value x, double slope) {
  return x / (exp2(kernel::min(126, x * (-slope * std::numbers::log2e))) + 1);
}

// erfc is formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7.
Value gelu(Value x) {
  const Value t = 1 / multiply_add(abs(x), 0.3275911 / std::numbers::sqrt2, 1);
  Value series = multiply_add(t, 1.061405429 / 2, -1.453152027 / 2);
  for (const double coefficient : {1.421413741, -0.284496736, 0.254829592}) {
    series = multiply_add(series, t, coefficient / 2);
  }
  const Value tail = x * series * t * exp2(x * x * (-std::numbers::log2e / 2));
  return select(x < 0, tail, x - tail);
}

// The product with zero keeps an infinity from passing for 1.
Value tanh(Value x) {
  const Value decay = exp2(kernel::min(126, x * (-2 * std::numbers::log2e)));
  return multiply_add(x, 0, (1 - decay) / (1 + decay));
}

}  // namespace

Value emit_elementwise(const graph::Node& node, Value a, Value b) {
  const graph::Attributes& numbers = node.attributes;
  if (node.op == graph::Op::Affine) return multiply_add(a, numbers.slope, numbers.offset);
  if (node.op == graph::Op::LeakyRelu) return select(a < 0, a * numbers.slope, a);
  return emit_elementwise(node.op, a, b);
}

Value emit_elementwise(graph::Op op, Value a, Value b) {
  switch (op) {
    case graph::Op::Add: return a + b;
    case graph::Op::Subtract: return a - b;
    case graph::Op::Multiply: return a * b;
    case graph::Op::Divide: return a / b;
    case graph::Op::Tanh: return tanh(a);
    case graph::Op::Silu: return sigmoid_weighted(a, 1);
    case graph::Op::QuickGelu: return sigmoid_weighted(a, 1.702);
    case graph::Op::Gelu: return gelu(a);
    default: fail(Fault::Internal, "{} is not element-wise, or needs its attributes", name_of(op));
  }
}

}  // namespace sfumato::schedule
