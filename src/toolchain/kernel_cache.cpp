#include "toolchain/kernel_cache.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "os/file.h"

namespace sfumato::toolchain {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".kernel";

/// Follows the binary in its file. The key is there so that a file under the wrong name is not trusted.
struct Seal {
  Hash key;
  Hash checksum;

  bool operator==(const Seal&) const = default;
};

}  // namespace

fs::path KernelCache::path_of(const Hash& key) const { return folder_ / key.hex().append(kExtension); }

std::optional<kernel::Binary> KernelCache::find(const Hash& key) const {
  if (folder_.empty()) return std::nullopt;
  std::optional<kernel::Binary> binary = os::try_read_file(path_of(key));
  Seal seal;
  if (!binary || binary->size() <= sizeof seal) return std::nullopt;
  std::memcpy(&seal, &(*binary)[binary->size() - sizeof seal], sizeof seal);
  binary->resize(binary->size() - sizeof seal);
  if (seal != Seal{key, hash_of(*binary)}) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), ignored);
  return binary;
}

void KernelCache::store(const Hash& key, const kernel::Binary& binary) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  const Seal seal{key, hash_of(binary)};
  try {
    os::AtomicFile file(path_of(key), os::Flush::Lazily);
    file.write(binary);
    file.write(std::as_bytes(std::span(&seal, 1)));
    file.commit();
  } catch (const Error&) {
    return;  // A full or read-only disk must not stop a picture.
  }
}

void KernelCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code ignored;
  for (fs::directory_iterator file(folder_, ignored); file != fs::directory_iterator(); file.increment(ignored)) {
    std::error_code gone;
    const uint64_t bytes = file->file_size(gone);
    if (!gone && file->path().extension() == kExtension) entries.push_back({file->last_write_time(gone), bytes, *file});
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limit_bytes_) fs::remove(entry.path, ignored);
  }
}

}  // namespace sfumato::toolchain
