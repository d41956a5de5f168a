#pragma once

#include <functional>
#include <set>
#include <span>

#include "base/hash.h"
#include "formats/safetensors.h"
#include "kernel/toolchain.h"
#include "package/package.h"

namespace sfumato::package {

/// What this release's binaries for the target say in their headers.
uint32_t binary_version(const target::Target& target);

/// Writes each kernel's binary under the fingerprint of its IR.
void write_kernels(std::span<const kernel::Kernel> kernels, std::span<const kernel::Binary> binaries,
                   const formats::Sink& sink);

/// A package's kernels, in a compiler's place. Another release's templates may make kernels that it lacks, so it stands
/// in front of a real compiler where there is one.
class StoredKernels final : public kernel::Toolchain {
 public:
  /// Is called once, when a kernel is first found to be missing. It gives a compiler, or fails.
  using Fallback = std::function<std::unique_ptr<kernel::Toolchain>(const kernel::Kernel& missing)>;

  /// Checks the whole file first, since a changed byte would be run as code.
  StoredKernels(const Package& package, Workers& workers, Fallback fallback);
  /// For a file from `write_kernels` that is trusted as the program is.
  StoredKernels(const std::shared_ptr<const ByteSource>& file, Fallback fallback);

  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> kernels) override;
  /// Those from the package count as cached.
  Counts counts() const override;

 private:
  formats::StoredTensors stored_;
  std::set<Hash> used_;
  Fallback fallback_;
  std::unique_ptr<kernel::Toolchain> compiler_;
};

}  // namespace sfumato::package
