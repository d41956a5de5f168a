#include "package/checksum.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/hash.h"

namespace sfumato::package {
namespace {

/// Part of the format.
constexpr size_t kBlockBytes = size_t{1} << 20;

}  // namespace

void Checksum::add(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), kBlockBytes - block_.size()));
    block_.insert(block_.end(), piece.begin(), piece.end());
    bytes = bytes.subspan(piece.size());
    if (block_.size() < kBlockBytes) continue;
    hashes_ += hash_of(block_).hex();
    block_.clear();
  }
}

std::string Checksum::finish() && { return hash_of(hashes_ + (block_.empty() ? "" : hash_of(block_).hex())).hex(); }

std::string checksum_of(const ByteSource& file, Workers& workers) {
  std::vector<std::string> hashes((file.size() + kBlockBytes - 1) / kBlockBytes);
  std::vector<std::vector<std::byte>> blocks(workers.count());
  workers.for_each(std::ssize(hashes), [&](int64_t index, int worker) {
    const uint64_t offset = static_cast<uint64_t>(index) * kBlockBytes;
    blocks[worker].resize(std::min<uint64_t>(kBlockBytes, file.size() - offset));
    file.read(offset, blocks[worker]);
    hashes[index] = hash_of(blocks[worker]).hex();
  });
  return hash_of(fmt::to_string(fmt::join(hashes, ""))).hex();
}

}  // namespace sfumato::package
