#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor_source.h"
#include "compiler/compiler.h"
#include "runtime/executor.h"

namespace sfumato::compiler {

struct Mismatch {
  /// Where in the model, and which kernels computed it.
  std::string operation;
  std::string kernels;
  /// The worst difference, as a share of the size of the expected values.
  double error = 0;
  double expected = 0;
  double actual = 0;
};

/// Checks a program as it runs: after each operation, it recomputes a sample of the result with the graph interpreter,
/// from the operands that the device really had. So the first mismatch is the faulty kernel, not one downstream.
class Checker final : public runtime::Observer {
 public:
  /// For f32.
  static constexpr double kTolerance = 1e-3;

  Checker(const Compilation& compilation, const TensorSource& weights) : compilation_(compilation), weights_(weights) {}

  void after_operation(const runtime::Executor& executor, size_t operation) override;

  /// For a caller that has read the values back itself: those of the operation's result, and of its operands but for
  /// weights.
  using Values = std::function<std::vector<float>(graph::NodeId)>;
  enum class Coverage : uint8_t { Sample, Whole };
  void check(size_t operation, const Values& value_of, Coverage coverage);

  /// The widest that any operation was allowed, since 16-bit ones get more.
  double tolerance() const { return tolerance_; }
  int checked() const { return checked_; }
  double worst_error() const { return worst_error_; }
  const std::optional<Mismatch>& first_mismatch() const { return first_mismatch_; }

 private:
  const Compilation& compilation_;
  const TensorSource& weights_;
  double tolerance_ = kTolerance;
  int checked_ = 0;
  double worst_error_ = 0;
  std::optional<Mismatch> first_mismatch_;
};

}  // namespace sfumato::compiler
