#pragma once

#include <llvm/IR/IRBuilder.h>

#include <memory>

#include "kernel/kernel.h"
#include "target/target.h"

namespace sfumato::toolchain {

/// A CPU's matrix atom as LLVM IR. Strides are in bytes.
class AtomWriter {
 public:
  virtual ~AtomWriter() = default;

  virtual llvm::Type* type_of(kernel::Scalar fragment) = 0;
  virtual llvm::Value* zero() = 0;
  virtual llvm::Value* load(kernel::Scalar fragment, llvm::Value* address, llvm::Value* stride) = 0;
  virtual llvm::Value* store(llvm::Value* sums, llvm::Value* address, llvm::Value* stride) = 0;
  virtual llvm::Value* multiply_add(llvm::Value* left, llvm::Value* right, llvm::Value* sums) = 0;
};

std::unique_ptr<AtomWriter> atom_writer(const MatrixAtom& atom, const target::Target& target, llvm::IRBuilder<>& ir);

}  // namespace sfumato::toolchain
