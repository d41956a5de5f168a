#pragma once

#include <filesystem>
#include <optional>

#include "base/hash.h"
#include "kernel/toolchain.h"

namespace sfumato::toolchain {

/// Binaries on disk, a file each. Processes can share a folder without locks, since files appear whole and carry a
/// checksum. Nothing here fails: whatever is missing, damaged or unwritable is compiled again.
class KernelCache {
 public:
  /// An empty `folder` keeps nothing.
  KernelCache(std::filesystem::path folder, uint64_t limit_bytes)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  std::optional<kernel::Binary> find(const Hash& key) const;
  void store(const Hash& key, const kernel::Binary& binary) const;
  /// Removes the entries that were used longest ago, until the rest are within the limit.
  void trim() const;

 private:
  std::filesystem::path path_of(const Hash& key) const;

  std::filesystem::path folder_;
  uint64_t limit_bytes_;
};

}  // namespace sfumato::toolchain
