#include "base/blocks.h"

#include <utility>

#include "base/dtype.h"
#include "base/error.h"

namespace sfumato {
namespace {

/// One block's bytes. Fields are found by the byte at which they start.
class Block {
 public:
  explicit Block(const std::byte* bytes) : bytes_(bytes) {}

  int byte(int at) const { return std::to_integer<int>(bytes_[at]); }
  int signed_byte(int at) const { return static_cast<int8_t>(byte(at)); }
  float half(int at) const { return half_to_float(static_cast<uint16_t>(byte(at) | byte(at + 1) << 8)); }

  /// Integers narrower than a byte are packed for vector instructions: the first `kLanes` take the lowest bits of as
  /// many bytes, the next `kLanes` take the bits above those, and so on until the bytes are full.
  template <int kBits, int kLanes>
  int packed(int at, int index) const {
    constexpr int kPerByte = 8 / kBits;
    const int run = index / kLanes;
    return byte(at + run / kPerByte * kLanes + index % kLanes) >> (run % kPerByte * kBits) & ((1 << kBits) - 1);
  }

 private:
  const std::byte* bytes_;
};

/// Each `kGroup` numbers in turn are `scale * integer(index) + offset`, with the pair that `affine(group)` gives.
template <int kNumbers, int kGroup>
void expand(float* out, auto affine, auto integer) {
  for (int group = 0; group < kNumbers / kGroup; ++group) {
    const auto [scale, offset] = affine(group);
    for (int index = group * kGroup; index < (group + 1) * kGroup; ++index) {
      out[index] = scale * static_cast<float>(integer(index)) + offset;
    }
  }
}

void decode_plain(BlockType type, Block block, float* out) {
  const auto scaled = [&](int) { return std::pair{block.half(0), 0.0F}; };
  const auto shifted = [&](int) { return std::pair{block.half(0), block.half(2)}; };
  const auto four_bits = [&](int at, int index) { return block.packed<4, 16>(at, index); };
  const auto five_bits = [&](int at, int index) {
    return block.packed<1, 1>(at, index) << 4 | four_bits(at + 4, index);
  };
  switch (type) {
    case BlockType::Q8_0: return expand<32, 32>(out, scaled, [&](int index) { return block.signed_byte(2 + index); });
    case BlockType::Q5_1: return expand<32, 32>(out, shifted, [&](int index) { return five_bits(4, index); });
    case BlockType::Q5_0: return expand<32, 32>(out, scaled, [&](int index) { return five_bits(2, index) - 16; });
    case BlockType::Q4_1: return expand<32, 32>(out, shifted, [&](int index) { return four_bits(4, index); });
    default: return expand<32, 32>(out, scaled, [&](int index) { return four_bits(2, index) - 8; });
  }
}

// In the K types, each group's scale is itself a small integer times a scale of the whole block.

void decode_q6_k(Block block, float* out) {
  expand<256, 16>(
      out, [&](int group) { return std::pair{block.half(208) * block.signed_byte(192 + group), 0.0F}; },
      [&](int index) { return (block.packed<2, 32>(128, index) << 4 | block.packed<4, 64>(0, index)) - 32; });
}

/// Q5_K and Q4_K have eight scales and eight minimums of six bits, in twelve bytes.
std::pair<float, float> six_bit_affine(Block block, int group) {
  const auto six_bits = [&](int at, int nibble) {
    if (group < 4) return block.byte(at + group) & 63;
    return (block.byte(at + group - 4) >> 6) << 4 | (block.byte(8 + group) >> (4 * nibble) & 15);
  };
  return {block.half(0) * six_bits(4, 0), -block.half(2) * six_bits(8, 1)};
}

void decode_q5_k(Block block, float* out) {
  expand<256, 32>(
      out, [&](int group) { return six_bit_affine(block, group); },
      [&](int index) { return block.packed<1, 32>(16, index) << 4 | block.packed<4, 32>(48, index); });
}

void decode_q4_k(Block block, float* out) {
  expand<256, 32>(
      out, [&](int group) { return six_bit_affine(block, group); },
      [&](int index) { return block.packed<4, 32>(16, index); });
}

void decode_q3_k(Block block, float* out) {
  const auto affine = [&](int group) {
    return std::pair{block.half(108) * ((block.packed<2, 4>(104, group) << 4 | block.packed<4, 8>(96, group)) - 32),
                     0.0F};
  };
  expand<256, 16>(out, affine,
                  [&](int index) { return (block.packed<1, 32>(0, index) << 2 | block.packed<2, 32>(32, index)) - 4; });
}

void decode_q2_k(Block block, float* out) {
  const auto affine = [&](int group) {
    return std::pair{block.half(80) * (block.byte(group) & 15), -block.half(82) * (block.byte(group) >> 4)};
  };
  expand<256, 16>(out, affine, [&](int index) { return block.packed<2, 32>(16, index); });
}

void decode_block(BlockType type, Block block, float* out) {
  switch (type) {
    case BlockType::Q6_K: return decode_q6_k(block, out);
    case BlockType::Q5_K: return decode_q5_k(block, out);
    case BlockType::Q4_K: return decode_q4_k(block, out);
    case BlockType::Q3_K: return decode_q3_k(block, out);
    case BlockType::Q2_K: return decode_q2_k(block, out);
    default: return decode_plain(type, block, out);
  }
}

}  // namespace

BlockLayout layout_of(BlockType type) {
  switch (type) {
    case BlockType::Q8_0: return {"Q8_0", 32, 34, 8};
    case BlockType::Q5_1: return {"Q5_1", 32, 24, 5};
    case BlockType::Q5_0: return {"Q5_0", 32, 22, 5};
    case BlockType::Q4_1: return {"Q4_1", 32, 20, 4};
    case BlockType::Q4_0: return {"Q4_0", 32, 18, 4};
    case BlockType::Q6_K: return {"Q6_K", 256, 210, 6};
    case BlockType::Q5_K: return {"Q5_K", 256, 176, 5};
    case BlockType::Q4_K: return {"Q4_K", 256, 144, 4};
    case BlockType::Q3_K: return {"Q3_K", 256, 110, 3};
    case BlockType::Q2_K: return {"Q2_K", 256, 84, 2};
  }
  return {};
}

void decode_blocks(BlockType type, std::span<const std::byte> stored, std::span<float> out) {
  const BlockLayout layout = layout_of(type);
  const int64_t count = std::ssize(out) / layout.numbers;
  ensure(std::ssize(out) == count * layout.numbers && std::ssize(stored) == count * layout.bytes,
         "{} bytes are not {} numbers in whole blocks of {}", stored.size(), out.size(), layout.name);
  for (int64_t index = 0; index < count; ++index) {
    decode_block(type, Block(stored.data() + index * layout.bytes), out.data() + index * layout.numbers);
  }
}

}  // namespace sfumato
