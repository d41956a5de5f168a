#include "os/file.h"

namespace sfumato::os {

namespace fs = std::filesystem;

void write_atomically(const fs::path& path, std::span<const std::byte> bytes, Flush flush) {
  AtomicFile file(path, flush);
  file.write(bytes);
  file.commit();
}

bool write_if_absent(const fs::path& path, std::span<const std::byte> bytes) {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(path, ignored))) return false;
  AtomicFile file(path);
  file.write(bytes);
  return file.commit_if_absent();
}

}  // namespace sfumato::os
