#pragma once

#include <memory>
#include <string>

#include "kernel/kernel.h"
#include "kernel/toolchain.h"
#include "target/target.h"

namespace llvm {
class TargetMachine;
}

namespace sfumato::toolchain {

/// LLVM, set up for one CPU. Each thread needs its own.
class LlvmBackend {
 public:
  explicit LlvmBackend(target::Target target);
  ~LlvmBackend();

  /// The LLVM IR that `compile` makes machine code from.
  std::string source(const kernel::Kernel& kernel) const;
  kernel::Binary compile(const kernel::Kernel& kernel) const;

 private:
  target::Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace sfumato::toolchain
