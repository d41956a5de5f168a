#include "base/dtype.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace sfumato {
namespace {

static_assert(std::endian::native == std::endian::little, "files and kernels are little-endian");

struct Traits {
  std::string_view name;
  int size;
};
constexpr std::array<Traits, 14> kTraits{{{"f64", 8},
                                          {"f32", 4},
                                          {"f16", 2},
                                          {"bf16", 2},
                                          {"f8_e4m3", 1},
                                          {"f8_e5m2", 1},
                                          {"i64", 8},
                                          {"i32", 4},
                                          {"i16", 2},
                                          {"i8", 1},
                                          {"u8", 1},
                                          {"bool", 1},
                                          {"q8", 0},
                                          {"q4", 0}}};

// The "fn" variant that PyTorch saves: no infinities, and one NaN of each sign.
float e4m3_to_float(uint8_t bits) {
  if ((bits & 0x7f) == 0x7f) return std::numeric_limits<float>::quiet_NaN();
  const int exponent = (bits >> 3) & 15;
  const int mantissa = bits & 7;
  const float magnitude = exponent == 0 ? std::ldexp(static_cast<float>(mantissa), -9)
                                        : std::ldexp(static_cast<float>(8 + mantissa), exponent - 10);
  return (bits & 0x80) ? -magnitude : magnitude;
}

template <typename Stored, typename Convert>
void decode_each(const std::byte* stored, std::span<float> out, Convert convert) {
  for (size_t i = 0; i < out.size(); ++i) {
    Stored value;
    std::memcpy(&value, stored + i * sizeof value, sizeof value);
    out[i] = static_cast<float>(convert(value));
  }
}

template <typename Convert>
void encode_each(std::span<const float> values, std::byte* out, Convert convert) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto stored = convert(values[i]);
    std::memcpy(out + i * sizeof stored, &stored, sizeof stored);
  }
}

constexpr auto kUnchanged = [](auto value) { return value; };

}  // namespace

int size_of(DType dtype) {
  ensure(!is_quantised(dtype), "a number of {} has no size of its own", name_of(dtype));
  return kTraits[static_cast<size_t>(dtype)].size;
}

bool is_float(DType dtype) { return dtype <= DType::F8E5M2; }
std::string_view name_of(DType dtype) { return kTraits[static_cast<size_t>(dtype)].name; }

float half_to_float(uint16_t bits) {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t rest = bits & 0x7fff;
  uint32_t magnitude = (rest << 13) + (112U << 23);
  if (rest >= 0x7c00) magnitude += 112U << 23;
  if (rest < 0x400) magnitude = std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  return std::bit_cast<float>(sign | magnitude);
}

uint16_t float_to_half(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7e00;
  if (magnitude >= 65520.0F) return sign | 0x7c00;
  // Next to one half, a float's last bit is worth 2^-24, so the addition itself rounds a subnormal.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7ff);
  const uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return sign | ((rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13);
}

uint16_t float_to_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return (bits >> 16) | 0x40;
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

void decode_floats(DType dtype, std::span<const std::byte> stored, std::span<float> out) {
  ensure(stored.size() == out.size() * size_of(dtype), "{} bytes are not {} values of {}", stored.size(), out.size(),
         name_of(dtype));
  const std::byte* in = stored.data();
  switch (dtype) {
    case DType::F64: return decode_each<double>(in, out, kUnchanged);
    case DType::F32: return decode_each<float>(in, out, kUnchanged);
    case DType::F16: return decode_each<uint16_t>(in, out, [](uint16_t bits) { return half_to_float(bits); });
    case DType::BF16:
      return decode_each<uint16_t>(in, out, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case DType::F8E4M3: return decode_each<uint8_t>(in, out, e4m3_to_float);
    case DType::F8E5M2: return decode_each<uint8_t>(in, out, [](uint8_t bits) { return half_to_float(bits << 8); });
    case DType::I64: return decode_each<int64_t>(in, out, kUnchanged);
    case DType::I32: return decode_each<int32_t>(in, out, kUnchanged);
    case DType::I16: return decode_each<int16_t>(in, out, kUnchanged);
    case DType::I8: return decode_each<int8_t>(in, out, kUnchanged);
    case DType::U8:
    case DType::Bool: return decode_each<uint8_t>(in, out, kUnchanged);
    case DType::Q8:
    case DType::Q4: break;
  }
}

void encode_floats(DType dtype, std::span<const float> values, std::span<std::byte> out) {
  ensure(out.size() == values.size() * size_of(dtype), "{} bytes cannot hold {} values of {}", out.size(),
         values.size(), name_of(dtype));
  switch (dtype) {
    case DType::F32: return encode_each(values, out.data(), kUnchanged);
    case DType::F16: return encode_each(values, out.data(), [](float value) { return float_to_half(value); });
    case DType::BF16: return encode_each(values, out.data(), [](float value) { return float_to_bfloat(value); });
    default: fail(Fault::Internal, "floats cannot be stored as {}", name_of(dtype));
  }
}

}  // namespace sfumato
