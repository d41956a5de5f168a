#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace sfumato {

/// How numbers are stored, little-endian. Q8 and Q4 are for weights alone: see base/quantisation.h.
enum class DType : uint8_t { F64, F32, F16, BF16, F8E4M3, F8E5M2, I64, I32, I16, I8, U8, Bool, Q8, Q4 };

constexpr bool is_quantised(DType dtype) { return dtype == DType::Q8 || dtype == DType::Q4; }
/// Of a type that is not quantised.
int size_of(DType dtype);
bool is_float(DType dtype);
std::string_view name_of(DType dtype);

float half_to_float(uint16_t bits);
/// Both round to nearest, ties to even, and overflow to infinity.
uint16_t float_to_half(float value);
uint16_t float_to_bfloat(float value);

/// Converts `out.size()` stored numbers of any type. `stored` need not be aligned.
void decode_floats(DType dtype, std::span<const std::byte> stored, std::span<float> out);
/// Stores floats as F32, F16 or BF16.
void encode_floats(DType dtype, std::span<const float> values, std::span<std::byte> out);

}  // namespace sfumato
