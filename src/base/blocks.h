#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace sfumato {

/// The ways in which GGUF files store a run of numbers as small integers with shared scales.
enum class BlockType : uint8_t { Q8_0, Q5_1, Q5_0, Q4_1, Q4_0, Q6_K, Q5_K, Q4_K, Q3_K, Q2_K };

struct BlockLayout {
  /// As ggml spells it.
  std::string_view name;
  int64_t numbers = 0;
  int64_t bytes = 0;
  /// Of each integer.
  int bits = 0;
};

BlockLayout layout_of(BlockType type);

/// Converts whole blocks, which need not be aligned.
void decode_blocks(BlockType type, std::span<const std::byte> stored, std::span<float> out);

}  // namespace sfumato
