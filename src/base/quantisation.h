#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/dtype.h"
#include "base/tensor_source.h"

/// Q8 and Q4. Each *block* of 32 numbers, in the order of the file, shares an f16 *scale*, and each number is that
/// times a signed *code* of 8 or 4 bits. They are GGUF's Q8_0 and Q4_0, and are rounded as ggml rounds those.
namespace sfumato {

inline constexpr int64_t kBlockSize = 32;

constexpr int code_bits(DType dtype) { return dtype == DType::Q8 ? 8 : 4; }
/// Of whole blocks.
constexpr int64_t quantised_bytes(DType dtype, int64_t numbers) {
  return numbers * code_bits(dtype) / 8 + numbers / kBlockSize * 2;
}

/// The type that a matrix, filter or table gets when Q8 or Q4 is `asked` for: sensitive ones are kept wider, as
/// docs/quantisation.md states. `tensor` is its canonical name, and a vector is one row.
DType quantised_type(DType asked, std::string_view tensor, int64_t rows, int64_t columns);

/// Q8 or Q4 for a tensor whose rows are stored as whole blocks of those. Other blocks count as F16, which is far finer
/// than they are.
DType stored_type(const TensorInfo& info);
/// Whether a device is given the tensor's own blocks, under these `--weights`.
bool keeps_its_blocks(const TensorInfo& info, std::string_view tensor, std::optional<DType> asked);

/// Whole blocks, taken apart: a code for each number, and a scale's bits for each block.
struct Codes {
  std::span<int8_t> codes;
  std::span<uint16_t> scales;
};

/// Returns false if a number or a scale is not finite. That block then stands for NaNs.
bool quantise(DType dtype, std::span<const float> values, const Codes& out);
/// Replaces each value with what a device would make of it.
void round_to_blocks(DType dtype, std::span<float> values);

/// As `quantise`, but to blocks as files hold them.
bool encode_blocks(DType dtype, std::span<const float> values, std::span<std::byte> out);
/// Takes such blocks apart. Returns false if a scale is not finite.
bool split_blocks(DType dtype, std::span<const std::byte> blocks, const Codes& out);

}  // namespace sfumato
