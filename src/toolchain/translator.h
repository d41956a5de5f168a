#pragma once

#include <memory>
#include <string>

#include "kernel/kernel.h"
#include "kernel/toolchain.h"
#include "target/target.h"

namespace sfumato::toolchain {

/// Makes one target's binaries, a kernel at a time. Each thread has its own.
class Translator {
 public:
  virtual ~Translator() = default;

  /// Whatever shapes a binary, besides the kernel, the target's name and our own source: an outside compiler's
  /// version, and the features of the target that the translator reads.
  virtual std::string identity() const = 0;
  /// Of its source files, with the dot.
  virtual std::string extension() const = 0;
  virtual std::string source(const kernel::Kernel& kernel) const = 0;
  virtual kernel::Binary compile(const kernel::Kernel& kernel) const = 0;
};

/// Whether this build has the part that compiles for the target. NVRTC may still be missing from the machine.
bool has_translator(const target::Target& target);

/// If this build or this machine lacks the target's compiler, that is the environment's fault, and the message is the
/// cause and then the fix.
std::unique_ptr<Translator> make_translator(const target::Target& target);

/// The target, less what this machine's compiler for it cannot make: Vulkan's atoms, if glslang is too old.
target::Target compilable(target::Target target);

}  // namespace sfumato::toolchain
