#include "toolchain/llvm/backend.h"

#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <mutex>

#include "base/error.h"
#include "toolchain/llvm/linker.h"
#include "toolchain/llvm/translator.h"

namespace sfumato::toolchain {
namespace {

void register_targets() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

/// A kernel as an LLVM module, ready for code generation.
struct Translation {
  Translation(const kernel::Kernel& kernel, const target::Target& target, const llvm::TargetMachine& machine)
      : module(kernel.name, context) {
    module.setTargetTriple(machine.getTargetTriple().str());
    module.setDataLayout(machine.createDataLayout());
    scratch_bytes = translate(kernel, target, module);
    // Templates have vectorised and unrolled, and the simplifier has hoisted, so little is left for LLVM's optimiser.
    llvm::legacy::PassManager passes;
    passes.add(llvm::createPromoteMemoryToRegisterPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createCFGSimplificationPass());
    passes.run(module);
  }

  llvm::LLVMContext context;
  llvm::Module module;
  uint64_t scratch_bytes = 0;
};

}  // namespace

LlvmBackend::LlvmBackend(target::Target target) : target_(std::move(target)) {
  static std::once_flag registered;
  std::call_once(registered, register_targets);
  // Always ELF, whatever the host: the object never reaches the system's loader.
  const bool x86 = target_.architecture == target::Architecture::X86_64;
  const char* triple = x86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu";
  std::string problem;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(triple, problem);
  ensure(found != nullptr, "LLVM has no {}: {}", triple, problem);
  const auto [processor, extensions] = llvm::StringRef(target_.instruction_set).split(',');
  // macOS may overwrite that register at any moment.
  const std::string features = extensions.str() + (x86 ? "" : ",+reserve-x18");
  // The tiny code model reaches constants with one relative instruction.
  machine_.reset(found->createTargetMachine(triple, processor, features, {}, llvm::Reloc::PIC_,
                                            x86 ? llvm::CodeModel::Small : llvm::CodeModel::Tiny));
}

LlvmBackend::~LlvmBackend() = default;

std::string LlvmBackend::identity() const { return "LLVM " LLVM_VERSION_STRING; }

std::string LlvmBackend::source(const kernel::Kernel& kernel) const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  Translation(kernel, target_, *machine_).module.print(stream, nullptr);
  return text;
}

kernel::Binary LlvmBackend::compile(const kernel::Kernel& kernel) const {
  Translation translation(kernel, target_, *machine_);
  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  ensure(!machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile),
         "LLVM cannot write objects for {}", target_.name);
  passes.run(translation.module);
  return link({object.data(), object.size()}, translation.scratch_bytes);
}

}  // namespace sfumato::toolchain
