#pragma once

#include <memory>
#include <string>

#include "toolchain/translator.h"

namespace llvm {
class TargetMachine;
}

namespace sfumato::toolchain {

/// LLVM, set up for one CPU.
class LlvmBackend final : public Translator {
 public:
  explicit LlvmBackend(target::Target target);
  ~LlvmBackend() override;

  std::string identity() const override;
  std::string extension() const override { return ".ll"; }
  std::string source(const kernel::Kernel& kernel) const override;
  kernel::Binary compile(const kernel::Kernel& kernel) const override;

 private:
  target::Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace sfumato::toolchain
