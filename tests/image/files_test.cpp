#include <gmock/gmock.h>

#include <fstream>

#include "formats/parameters.h"
#include "image/file.h"
#include "image/mask.h"
#include "os/file.h"
#include "support/fails.h"
#include "support/psnr.h"
#include "support/temp_folder.h"

namespace sfumato::image {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using test::Fails;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

const fs::path kFiles = fs::path(SFUMATO_TEST_DIR) / "oracle" / "image_files";
constexpr Format kFormats[] = {Format::Png, Format::Jpeg, Format::WebP};

Picture stored(const std::string& name, Pixels pixels = Pixels::Read) {
  return read_picture(*os::open_file(kFiles / name), pixels);
}

raster::Image gradient(int64_t channels = kRgb) {
  raster::Image image = raster::Image::filled(37, 21, channels);
  for (int64_t at = 0; at < std::ssize(image.bytes); ++at) {
    image.bytes[at] = 1 + at / channels % 37 * (at % channels + 1) + at / channels / 37 * 4;
  }
  return image;
}

std::string encoded(Format format, const raster::Image& image, const Saving& saving = {}) {
  const std::vector<std::byte> bytes = encode(format, image, saving);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Files : public testing::Test {
 protected:
  Picture read(std::string_view bytes, Pixels pixels = Pixels::Read) {
    return read_picture(*os::open_file(folder_.write("a.gif", bytes)), pixels);
  }

 private:
  test::TempFolder folder_;
};

TEST_F(Files, AreReadAsPillowReadsThem) {
  std::ifstream expected(kFiles / "expected.txt");
  int count = 0;
  int64_t width = 0, height = 0;
  for (std::string name, hex; expected >> name >> width >> height >> hex; ++count) {
    SCOPED_TRACE(name);
    const raster::Image image = stored(name).image;
    ASSERT_EQ(std::pair(image.width, image.height), std::pair(width, height));
    EXPECT_EQ(stored(name, Pixels::Skip).image.width, width);
    for (int64_t at = 0; at < kRgba * image.pixels(); ++at) {
      const int ours = at % kRgba < image.channels ? image.bytes[at / kRgba * image.channels + at % kRgba] : 255;
      ASSERT_EQ(ours, std::stoi(hex.substr(2 * at, 2), nullptr, 16)) << at;
    }
  }
  EXPECT_EQ(count, 43);
}

TEST_F(Files, CommentsAreReadInEachEncoding) {
  for (const char* name : {"comment-big-endian.jpg", "comment-little-endian.webp", "comment-utf8.webp"}) {
    EXPECT_EQ(stored(name, Pixels::Skip).parameters, "灯台 🌅\nSteps: 20, Sampler: Euler a, Seed: 1") << name;
  }
  EXPECT_EQ(stored("camera-blanks.webp").parameters, std::nullopt);
}

TEST_F(Files, KeepTheirPixelsAndText) {
  const std::string text = "灯台 é 🌅\nSteps: 2";
  for (const Format format : kFormats) {
    const Picture picture = read(encoded(format, gradient(), {.parameters = text}));
    EXPECT_EQ(picture.format, format);
    EXPECT_EQ(picture.parameters, text);
    EXPECT_GT(test::psnr(picture.image.bytes, gradient().bytes), 40) << name_of(format);
    EXPECT_EQ(read(encoded(format, gradient())).parameters, std::nullopt);
  }
  EXPECT_THAT(encoded(Format::Jpeg, gradient(), {.parameters = "ab"}), HasSubstr("UNICODE\0\0a\0b"s));
  EXPECT_EQ(read(encoded(Format::Png, gradient(kRgba))).image, gradient(kRgba));
  EXPECT_EQ(read(encoded(Format::WebP, gradient(kRgba), {.quality = 100})).image, gradient(kRgba));
  EXPECT_THAT(read(encoded(Format::Jpeg, raster::Image::filled(1, 1, kRgba))).image.bytes, ElementsAre(255, 255, 255));
}

TEST_F(Files, QualityAndTextHaveTheirLimits) {
  for (const Format format : {Format::Jpeg, Format::WebP}) {
    EXPECT_LT(encoded(format, gradient(), {.quality = 10}).size(), encoded(format, gradient()).size());
    const std::string fits(32'000, 'x');
    const std::string too_long(33'000, 'x');
    EXPECT_EQ(read(encoded(format, gradient(), {.parameters = fits})).parameters, fits);
    EXPECT_FALSE(holds_parameters(format, too_long));
    EXPECT_EQ(read(encoded(format, gradient(), {.parameters = too_long})).parameters, std::nullopt);
  }
}

TEST_F(Files, AColourProfileGoesFromOneFormatToAnother) {
  const std::string profile = stored("profile.jpg").colour_profile;
  ASSERT_THAT(profile, HasSubstr("acsp"));
  for (const Format format : kFormats) {
    EXPECT_EQ(read(encoded(format, gradient(), {.colour_profile = profile})).colour_profile, profile);
    EXPECT_EQ(read(encoded(format, gradient(), {.colour_profile = "damaged"})).colour_profile, "");
  }
}

TEST_F(Files, CutOrChangedOnesAreRefusedOrReadButNeverCrash) {
  for (const Format format : {Format::Jpeg, Format::WebP}) {
    const std::string whole = encoded(format, gradient(), {.parameters = "text"});
    // A JPEG's last two bytes only mark its end.
    for (size_t length = 12; length < whole.size() - 2; ++length) {
      EXPECT_THAT([&] { read(whole.substr(0, length)); }, Fails(Fault::Input, "a.gif is a damaged")) << length;
    }
    for (size_t at = 0; at < whole.size(); ++at) {
      std::string changed = whole;
      changed[at] ^= 0x11;
      try {
        read(changed);
      } catch (const Error& error) {
        EXPECT_EQ(error.fault(), Fault::Input) << error.what();
      }
    }
  }
}

TEST_F(Files, OthersAreNamed) {
  EXPECT_THAT([&] { read(""); }, Fails(Fault::Input, "a.gif is empty"));
  EXPECT_THAT([&] { read("<html>"); }, Fails(Fault::Input, "HTML page"));
  EXPECT_THAT([&] { read("\0\0\0\x18"s + "ftypheic"); }, Fails(Fault::Input, "looks like HEIC"));
  EXPECT_THAT([&] { read("x"); }, Fails(Fault::Input, "not a PNG, JPEG or WebP picture."));
}

TEST_F(Files, TooManyPixelsAreRefusedFromTheHeader) {
  std::string jpeg = encoded(Format::Jpeg, gradient());
  const size_t size_at = jpeg.find("\xFF\xC0") + 5;
  EXPECT_THAT([&] { read(jpeg.replace(size_at, 4, "\x30\x01\x30\x02")); },
              Fails(Fault::Input, "12290x12289, and the limit is 134 million pixels"));
  EXPECT_EQ(read(jpeg, Pixels::Skip).image.width, 12290) << "its text can still be read";
  EXPECT_THAT([&] { read(jpeg.replace(size_at, 4, "\x01\x01\x50\x01")); }, Fails(Fault::Input, "16384 pixels a side"));
  std::string webp = encoded(Format::WebP, gradient());
  webp.replace(webp.find("\x9D\x01\x2A") + 3, 4, "\xFF\x3F\xFF\x3F");
  EXPECT_THAT([&] { read(webp); }, Fails(Fault::Input, "16383x16383, and the limit"));
}

TEST(Masks, AreReadAsEditorsSaveThem) {
  const auto expect = [](int64_t channels, const std::vector<uint8_t>& bytes, Marking marking,
                         const std::vector<uint8_t>& grey) {
    const Mask mask = mask_of({3, 1, channels, bytes});
    EXPECT_EQ(mask.marking, marking);
    EXPECT_EQ(mask.grey.bytes, grey);
  };
  expect(kRgb, {0, 0, 0, 90, 90, 90, 255, 255, 255}, Marking::Bright, {0, 90, 255});
  expect(kRgb, {0, 0, 0, 0, 0, 0, 0, 0, 200}, Marking::Bright, {0, 0, 255});
  expect(kRgb, {255, 255, 255, 255, 255, 255, 230, 20, 20}, Marking::Coloured, {0, 0, 255});
  expect(kRgba, {0, 0, 0, 254, 0, 0, 0, 255, 255, 255, 255, 255}, Marking::Bright, {0, 0, 255});
  expect(kRgba, {255, 255, 255, 0, 0, 0, 0, 255, 255, 255, 255, 255}, Marking::Bright, {0, 0, 255});
  expect(kRgba, {255, 255, 255, 0, 0, 0, 0, 51, 0, 0, 0, 255}, Marking::Opaque, {0, 51, 255});
  expect(kRgba, {0, 0, 0, 0, 0, 0, 0, 0, 255, 0, 0, 100}, Marking::Opaque, {0, 0, 255});
  expect(kRgba, {200, 90, 10, 255, 10, 90, 200, 255, 7, 7, 7, 0}, Marking::Transparent, {0, 0, 255});
}

TEST(ParametersText, IsReadBackAsItWasWritten) {
  const formats::Parameters written{"a cat,\nSteps: 1, b: 2, c: 3\n",
                                    " fog: x\n\nrain",
                                    {{"Steps", "20"}, {"Model", "灯, \"v2\"\\\n"}, {"VAE", " a"}, {"Last", ""}}};
  const formats::Parameters parsed = formats::parse_parameters(formats::parameters_text(written));
  EXPECT_EQ(parsed.prompt, written.prompt);
  EXPECT_EQ(parsed.negative_prompt, written.negative_prompt);
  EXPECT_EQ(parsed.settings, written.settings);

  const std::string labelled =
      formats::parameters_text({"Negative prompt: a\nNegative prompt: b", "", {{"Steps", "1"}}});
  EXPECT_EQ(formats::parse_parameters(labelled).prompt, " Negative prompt: a\n Negative prompt: b");
}

TEST(ParametersText, IsReadAsOthersWriteIt) {
  const formats::Parameters extended = formats::parse_parameters(
      "a\r\nNegative prompt: b\r\nSteps: 2,Seed:3, stray, A: \"open, B: 1\r\nTemplate: x\r\n");
  EXPECT_EQ(extended.prompt, "a");
  EXPECT_EQ(extended.negative_prompt, "b");
  EXPECT_THAT(extended.settings, ElementsAre(Pair("Steps", "2"), Pair("Seed", "3"), Pair("A", "\"open, B: 1")));
  EXPECT_EQ(formats::parse_parameters("a\nSeed: 1, Steps: 2, Size: 8x8").settings.size(), 3);
  EXPECT_EQ(formats::parse_parameters("(a:1.2), my holiday").prompt, "(a:1.2), my holiday");
}

TEST(ParametersText, IsTheSameInAutomatic1111sJpegAndPng) {
  const fs::path folder = SFUMATO_TEST_DIR "/../../shared/data/images";
  if (!fs::exists(folder)) GTEST_SKIP() << "../shared/data is not present";
  const auto text = read_picture(*os::open_file(folder / "automatic1111_cropped.jpg")).parameters;
  EXPECT_EQ(text, read_picture(*os::open_file(folder / "automatic1111_cropped.png")).parameters);
  EXPECT_EQ(formats::parse_parameters(text.value()).negative_prompt, "monochrome");
}

}  // namespace
}  // namespace sfumato::image
