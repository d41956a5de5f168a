#pragma once

#include <optional>

#include "compiler/checker.h"
#include "kernel/toolchain.h"
#include "pipeline/task.h"
#include "runtime/device.h"
#include "selftest/cases.h"

namespace sfumato::selftest {

/// Runs the cases on a device, and checks every value that each operation gives against the graph interpreter.
class SelfTest {
 public:
  SelfTest(runtime::Device& device, kernel::Toolchain& toolchain, Precision precision, std::optional<DType> weights);
  SelfTest(const SelfTest&) = delete;

  /// Does a little work, and never waits for the device. Returns true at the end. Do not abandon a test before then:
  /// the device may be about to write into it.
  bool advance() { return task_.advance(); }
  /// The first operation that the device computed wrongly.
  const std::optional<compiler::Mismatch>& mismatch() const { return mismatch_; }

 private:
  pipeline::Task run_all();
  pipeline::Task run(const compiler::Compilation& compilation);

  runtime::Device& device_;
  kernel::Toolchain& toolchain_;
  const Cases cases_;
  std::optional<compiler::Mismatch> mismatch_;
  pipeline::Task task_;
};

}  // namespace sfumato::selftest
