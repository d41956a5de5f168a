// The references come from tests/oracle/raster.py.

#include <gmock/gmock.h>

#include <array>

#include "raster/blur.h"
#include "raster/canny.h"
#include "raster/resize.h"
#include "support/fails.h"
#include "support/references.h"

namespace sfumato::raster {
namespace {

using testing::ElementsAre;

class Raster : public testing::Test {
 protected:
  void expect_same(const Image& image, const std::string& name) const {
    uint32_t hash = 0x811c9dc5;
    for (const uint8_t byte : image.bytes) hash = (hash ^ byte) * 0x01000193;
    EXPECT_EQ(std::to_string(hash), references_.text(name)) << name;
  }

  const test::References references_{"raster"};
  const Image rgba_ = references_.image("picture");
  const Image rgb_ = to_rgb(with_alpha(rgba_, Image::filled(rgba_.width, rgba_.height, kGrey, 255)));
  const std::array<Image, 3> kinds_{to_grey(rgba_), rgb_, rgba_};
};

TEST_F(Raster, ConvertsAndBlendsAsPillowDoes) {
  expect_same(to_grey(rgba_), "grey");
  expect_same(to_rgb(rgba_), "on white");
  Image blended = rgb_;
  blend(blended, crop(rgb_, {0, 0, 20, 15}), crop(alpha_of(rgba_), {3, 2, 20, 15}), 11, 7);
  expect_same(blended, "blend");
}

TEST_F(Raster, ResizesAsPillowDoes) {
  using enum Filter;
  for (const auto& [filter, name] :
       {std::pair{Nearest, "nearest"}, {Bilinear, "bilinear"}, {Bicubic, "bicubic"}, {Lanczos, "lanczos"}}) {
    for (const auto& [width, height] : {std::pair{64, 48}, {13, 9}, {37, 60}, {5, 29}, {1, 1}, {111, 10}}) {
      for (const Image& image : kinds_) {
        expect_same(resize(image, width, height, filter),
                    fmt::format("{} {} {}x{}", name, image.channels, width, height));
      }
    }
  }
}

TEST_F(Raster, InterpolatesAsPyTorchDoes) {
  using enum Interpolation;
  for (const auto& [mode, name] : {std::pair{Nearest, "nearest"},
                                   {NearestExact, "nearest-exact"},
                                   {Bilinear, "bilinear"},
                                   {Bicubic, "bicubic"},
                                   {AntialiasedBilinear, "bilinear antialiased"},
                                   {AntialiasedBicubic, "bicubic antialiased"}}) {
    for (const auto& [width, height] : {std::pair{10, 14}, {8, 9}, {3, 4}}) {
      const std::string result = fmt::format("{} {}x{}", name, width, height);
      EXPECT_THAT(interpolate(references_.floats("latent"), references_.shape("latent"), width, height, mode),
                  testing::Pointwise(testing::FloatNear(5e-6F), references_.floats(result)))
          << result;
    }
  }
}

TEST_F(Raster, BlursAsPillowDoes) {
  for (const double deviation : {0.3, 1.0, 2.5, 4.0, 64.0}) {
    for (const Image& image : kinds_)
      expect_same(blur(image, deviation), fmt::format("blur {} {}", image.channels, deviation));
  }
  EXPECT_EQ(blur(rgb_, 0), rgb_);
}

TEST_F(Raster, FindsTheEdgesThatOpenCvDoes) {
  for (const auto& [low, high] : {std::pair{100.0, 200.0}, {20, 300}, {150.5, 40}}) {
    for (const Image& image : kinds_)
      expect_same(canny(image, low, high), fmt::format("canny {} {} {}", image.channels, low, high));
  }
}

TEST_F(Raster, PastingRgbKeepsAlpha) {
  Image photo{2, 1, kRgba, {1, 2, 3, 4, 5, 6, 7, 8}};
  paste(photo, {1, 1, kRgb, {10, 20, 30}}, 1, 0);
  EXPECT_THAT(photo.bytes, ElementsAre(1, 2, 3, 4, 10, 20, 30, 8));
  EXPECT_THAT([&] { paste(photo, photo, 1, 0); }, test::Fails(Fault::Internal, "2x1 pixels at (1, 0) are not within"));
}

TEST_F(Raster, BoundsWhatAMaskCovers) {
  Image mask = Image::filled(9, 7, kGrey);
  EXPECT_EQ(bounds_of(mask), std::nullopt);
  *mask.at(6, 1) = 1;
  *mask.at(2, 4) = 255;
  EXPECT_EQ(bounds_of(mask), (Rect{2, 1, 5, 4}));
  EXPECT_EQ(bounds_of(invert(mask)), (Rect{0, 0, 9, 7}));
}

TEST_F(Raster, BytesSurviveBeingFloats) {
  for (const Range range : {Range::ZeroToOne, Range::MinusOneToOne}) {
    EXPECT_EQ(from_floats(to_floats(rgba_, range), rgba_.width, rgba_.height, kRgba, range), rgba_);
  }
  EXPECT_THAT(from_floats(std::array{-7.0F, 0.0F, 7.0F}, 1, 1, kRgb, Range::MinusOneToOne).bytes,
              ElementsAre(0, 128, 255));
}

}  // namespace
}  // namespace sfumato::raster
