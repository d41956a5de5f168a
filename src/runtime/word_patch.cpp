#include "runtime/word_patch.h"

#include <algorithm>
#include <cstring>

#include "base/shape.h"

namespace sfumato::runtime {
namespace {

/// `bytes` lie within one word.
WordPatch patch_for(std::span<const std::byte> bytes, uint64_t to, uint64_t alignment) {
  const uint64_t within = to % alignment;
  int32_t kept = -1;
  int32_t bits = 0;
  std::memset(reinterpret_cast<std::byte*>(&kept) + to % 4, 0, bytes.size());
  std::memcpy(reinterpret_cast<std::byte*>(&bits) + to % 4, bytes.data(), bytes.size());
  return {to - within, within + bytes.size(), {static_cast<int32_t>(within / 4), kept, bits}};
}

}  // namespace

uint64_t binding_bytes(uint64_t bytes) { return round_up(std::max<int64_t>(bytes, 1), 16); }

WordUpload::WordUpload(std::span<const std::byte> bytes, uint64_t to, uint64_t alignment) {
  const size_t head = std::min<size_t>(round_up(to, 4) - to, bytes.size());
  const size_t tail = (bytes.size() - head) % 4;
  words = bytes.subspan(head, bytes.size() - head - tail);
  offset = to + head;
  if (head > 0) patches.push_back(patch_for(bytes.first(head), to, alignment));
  if (tail > 0) patches.push_back(patch_for(bytes.last(tail), offset + words.size(), alignment));
}

}  // namespace sfumato::runtime
