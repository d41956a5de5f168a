#include <gmock/gmock.h>

#include <cmath>

#include "base/dtype.h"
#include "base/hash.h"

namespace sfumato {
namespace {

using testing::ElementsAre;

std::vector<float> decoded(DType dtype, const std::vector<uint8_t>& bytes) {
  std::vector<float> values(bytes.size() / size_of(dtype));
  decode_floats(dtype, std::as_bytes(std::span(bytes)), values);
  return values;
}

TEST(Half, EveryValueSurvivesARoundTripAndTiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float value = half_to_float(bits);
    const float midway = (value + half_to_float(bits + 1)) / 2;
    ASSERT_EQ(float_to_half(value), bits);
    ASSERT_EQ(float_to_half(-value), bits | 0x8000);
    ASSERT_EQ(float_to_half(midway), bits + bits % 2);
    ASSERT_EQ(float_to_half(std::nextafter(midway, 1e9F)), bits + 1);
  }
}

TEST(Half, HasTheStandardsLimits) {
  EXPECT_EQ(half_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(half_to_float(0x3c00), 1);
  EXPECT_EQ(half_to_float(0x7bff), 65504);
  EXPECT_EQ(float_to_half(65519), 0x7bff);
  EXPECT_EQ(float_to_half(65520), 0x7c00);
  EXPECT_TRUE(std::isinf(half_to_float(0xfc00)));
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(std::nanf("")))));
}

TEST(BFloat, RoundsTiesToEven) {
  EXPECT_EQ(float_to_bfloat(1 + 0x1p-8F), 0x3f80);
  EXPECT_EQ(float_to_bfloat(1 + 0x3p-8F), 0x3f82);
}

TEST(Decode, ReadsTheNarrowAndWideTypes) {
  EXPECT_THAT(decoded(DType::F8E4M3, {0x01, 0x38, 0xfe, 0x7f}), ElementsAre(0x1p-9F, 1, -448, testing::IsNan()));
  EXPECT_THAT(decoded(DType::F8E5M2, {0x01, 0x3c, 0xfb}), ElementsAre(0x1p-16F, 1, -57344));
  EXPECT_THAT(decoded(DType::BF16, {0x40, 0xc0}), ElementsAre(-3));
  EXPECT_THAT(decoded(DType::F64, {0, 0, 0, 0, 0, 0, 0xf8, 0x3f}), ElementsAre(1.5));
}

TEST(Hash, IsXXH3) { EXPECT_EQ(hash_of("").hex(), "99aa06d3014798d86001c324468d497f"); }

}  // namespace
}  // namespace sfumato
