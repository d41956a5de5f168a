#include "base/quantisation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <initializer_list>

#include "base/error.h"

namespace sfumato {
namespace {

constexpr size_t kSize = kBlockSize;
constexpr uint16_t kHalfNan = 0x7e00;
/// Files hold a Q4 code as this much more. A byte has codes `i` and `i + 16` of its block.
constexpr int kNibbleBias = 8;

bool is_finite(uint16_t half) { return (half & 0x7c00) != 0x7c00; }

/// The bits of a magnitude are in the same order as it is, with NaN last. Compilers vectorise a search of those.
int32_t magnitude_bits(float value) { return std::bit_cast<int32_t>(value) & 0x7fffffff; }

/// The first of a block's values that are furthest from zero, or its magnitude if the sign is not wanted.
float extreme_of(const float* values, bool with_sign) {
  int32_t largest = 0;
  for (size_t i = 0; i < kSize; ++i) largest = std::max(largest, magnitude_bits(values[i]));
  if (!with_sign || largest == 0) return std::bit_cast<float>(largest);
  return *std::find_if(values, values + kSize, [&](float value) { return magnitude_bits(value) == largest; });
}

/// Returns the scale.
uint16_t quantise_block(DType dtype, const float* __restrict values, int8_t* __restrict codes) {
  const float scale = dtype == DType::Q8 ? extreme_of(values, false) / 127 : extreme_of(values, true) / -kNibbleBias;
  const uint16_t half = float_to_half(scale);
  const float inverse = 1 / scale;
  if (!is_finite(half) || !std::isfinite(inverse)) {
    std::fill_n(codes, kSize, 0);
    return is_finite(half) ? half : kHalfNan;
  }
  // A statement of its own is not fused with the sum below, so every machine gives the same codes.
  std::array<float, kSize> scaled;
  for (size_t i = 0; i < kSize; ++i) scaled[i] = values[i] * inverse;
  if (dtype == DType::Q8) {
    // Halves go away from zero. With 0.5 itself, so would the float just below it.
    constexpr float kNearlyHalf = 0x1.fffffep-2F;
    for (size_t i = 0; i < kSize; ++i)
      codes[i] = static_cast<int8_t>(scaled[i] + std::copysign(kNearlyHalf, scaled[i]));
  } else {
    for (size_t i = 0; i < kSize; ++i) {
      codes[i] = static_cast<int8_t>(static_cast<int>(std::min(scaled[i] + 8.5F, 15.0F)) - kNibbleBias);
    }
  }
  return half;
}

void check_blocks(size_t numbers, size_t blocks) {
  ensure(numbers == blocks * kSize, "{} numbers are not {} blocks", numbers, blocks);
}

}  // namespace

DType quantised_type(DType asked, std::string_view tensor, int64_t rows, int64_t columns) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts,
                               [&](std::string_view part) { return tensor.find(part) != std::string_view::npos; });
  };
  if (rows == 1) return DType::F32;
  // Where a network begins and ends, all that it knows passes through a few weights.
  const bool is_an_end = has_any({".conv_in.", ".conv_out.", "quant_conv.", "_cond_embedding.", ".position_embedding.",
                                  ".patch_embedding.", "_projection."});
  // These make pixels, and are too small for there to be much to gain.
  const bool is_small = tensor.starts_with("upscaler.") || has_any({"vae.encoder.layers.", "vae.decoder.layers."});
  if (columns % kBlockSize != 0 || is_an_end || is_small) return DType::F16;
  if (tensor.starts_with("vae.")) return asked == DType::Q8 ? DType::F16 : DType::Q8;
  // An error in the prompt or the timestep reaches every pixel at every step, and a shortcut has no way round it.
  const bool is_sensitive =
      tensor.starts_with("text_encoder") || tensor.starts_with("safety_checker.") ||
      has_any({".attn2.to_k.", ".attn2.to_v.", ".time_emb", ".add_embedding.", ".conv_shortcut."});
  return is_sensitive ? DType::Q8 : asked;
}

DType stored_type(const TensorInfo& info) {
  if (!info.blocks) return info.dtype;
  if (info.dims.size() < 2 || info.dims[0] == 1 || element_count(info.dims) / info.dims[0] % kBlockSize != 0) {
    return DType::F16;
  }
  return info.blocks == BlockType::Q8_0 ? DType::Q8 : info.blocks == BlockType::Q4_0 ? DType::Q4 : DType::F16;
}

bool keeps_its_blocks(const TensorInfo& info, std::string_view tensor, std::optional<DType> asked) {
  const DType stored = stored_type(info);
  if (!is_quantised(stored) || !asked) return is_quantised(stored);
  return is_quantised(*asked) &&
         quantised_type(*asked, tensor, info.dims[0], element_count(info.dims) / info.dims[0]) == stored;
}

bool quantise(DType dtype, std::span<const float> values, const Codes& out) {
  check_blocks(values.size(), out.scales.size());
  for (size_t block = 0; block < out.scales.size(); ++block) {
    out.scales[block] = quantise_block(dtype, &values[block * kSize], &out.codes[block * kSize]);
  }
  return std::ranges::all_of(out.scales, is_finite);
}

void round_to_blocks(DType dtype, std::span<float> values) {
  check_blocks(values.size(), values.size() / kSize);
  std::array<int8_t, kSize> codes;
  for (size_t first = 0; first < values.size(); first += kSize) {
    const float scale = half_to_float(quantise_block(dtype, &values[first], codes.data()));
    for (size_t i = 0; i < kSize; ++i) values[first + i] = scale * static_cast<float>(codes[i]);
  }
}

bool encode_blocks(DType dtype, std::span<const float> values, std::span<std::byte> out) {
  const size_t block_bytes = quantised_bytes(dtype, kBlockSize);
  check_blocks(values.size(), out.size() / block_bytes);
  bool all_finite = true;
  std::array<int8_t, kSize> codes;
  for (size_t block = 0; block < values.size() / kSize; ++block) {
    const uint16_t scale = quantise_block(dtype, &values[block * kSize], codes.data());
    all_finite &= is_finite(scale);
    for (size_t i = 0; dtype == DType::Q4 && i < kSize / 2; ++i) {
      codes[i] = static_cast<int8_t>((codes[i] + kNibbleBias) | (codes[i + kSize / 2] + kNibbleBias) << 4);
    }
    std::memcpy(&out[block * block_bytes], &scale, sizeof scale);
    std::memcpy(&out[block * block_bytes + sizeof scale], codes.data(), block_bytes - sizeof scale);
  }
  return all_finite;
}

bool split_blocks(DType dtype, std::span<const std::byte> blocks, const Codes& out) {
  const size_t block_bytes = quantised_bytes(dtype, kBlockSize);
  check_blocks(out.codes.size(), blocks.size() / block_bytes);
  for (size_t block = 0; block < out.scales.size(); ++block) {
    const std::byte* stored = &blocks[block * block_bytes];
    int8_t* codes = &out.codes[block * kSize];
    std::memcpy(&out.scales[block], stored, sizeof(uint16_t));
    if (dtype == DType::Q8) {
      std::memcpy(codes, stored + sizeof(uint16_t), kSize);
      continue;
    }
    std::array<uint8_t, kSize / 2> pairs;
    std::memcpy(pairs.data(), stored + sizeof(uint16_t), pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i) codes[i] = static_cast<int8_t>((pairs[i] & 15) - kNibbleBias);
    for (size_t i = 0; i < pairs.size(); ++i)
      codes[pairs.size() + i] = static_cast<int8_t>((pairs[i] >> 4) - kNibbleBias);
  }
  return std::ranges::all_of(out.scales, is_finite);
}

}  // namespace sfumato
