#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/blocks.h"
#include "base/dtype.h"

/// What GGUF's reader and writer agree on.
namespace sfumato::formats::gguf {

inline constexpr std::string_view kMagic = "GGUF";
/// The one before it differs only in not allowing big-endian files.
inline constexpr uint64_t kVersion = 3;
inline constexpr uint64_t kUsualAlignment = 32;
/// ComfyUI-GGUF's key, before a tensor's name.
inline constexpr std::string_view kShapeKey = "comfy.gguf.orig_shape.";

/// Of metadata, in the order of their numbers.
enum class ValueType : uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

struct TensorType {
  uint32_t number;
  DType dtype;
  std::optional<BlockType> blocks;
};

inline constexpr auto kTensorTypes = std::to_array<TensorType>({{0, DType::F32},
                                                                {1, DType::F16},
                                                                {2, DType::F32, BlockType::Q4_0},
                                                                {3, DType::F32, BlockType::Q4_1},
                                                                {6, DType::F32, BlockType::Q5_0},
                                                                {7, DType::F32, BlockType::Q5_1},
                                                                {8, DType::F32, BlockType::Q8_0},
                                                                {10, DType::F32, BlockType::Q2_K},
                                                                {11, DType::F32, BlockType::Q3_K},
                                                                {12, DType::F32, BlockType::Q4_K},
                                                                {13, DType::F32, BlockType::Q5_K},
                                                                {14, DType::F32, BlockType::Q6_K},
                                                                {24, DType::I8},
                                                                {25, DType::I16},
                                                                {26, DType::I32},
                                                                {27, DType::I64},
                                                                {28, DType::F64},
                                                                {30, DType::BF16}});

}  // namespace sfumato::formats::gguf
