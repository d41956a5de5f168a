#pragma once

#include <filesystem>
#include <memory>

#include "base/dump.h"
#include "base/parallel.h"
#include "kernel/toolchain.h"
#include "target/target.h"

namespace sfumato::toolchain {

struct Options {
  /// The kernel cache's folder. Empty for none. A cache that cannot be written only costs time.
  std::filesystem::path cache;
  uint64_t cache_limit_bytes = uint64_t{256} << 20;
  /// Gets each kernel's LLVM IR, cached or not.
  Dump dump;
};

/// Compiles for a CPU with LLVM, in this process, on all workers.
std::unique_ptr<kernel::Toolchain> open_cpu_toolchain(const target::Target& target, Workers& workers, Options options);

}  // namespace sfumato::toolchain
