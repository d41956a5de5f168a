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
  /// Gets each kernel's source, cached or not.
  Dump dump;
};

/// Compiles for the target in this process, on all workers. Fails as `make_translator` does.
std::unique_ptr<kernel::Toolchain> open_toolchain(const target::Target& target, Workers& workers, Options options);

}  // namespace sfumato::toolchain
