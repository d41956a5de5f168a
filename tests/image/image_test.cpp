#include <gmock/gmock.h>

#include "image/parameters.h"
#include "image/png.h"
#include "os/file.h"
#include "support/fails.h"
#include "support/temp_folder.h"

namespace sfumato::image {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

const std::vector<uint8_t> kPixels = {255, 0, 0, 0, 255, 0, 0, 0, 255, 1, 2, 3, 4, 5, 6, 7, 8, 9};

std::string png_with(std::string_view parameters) {
  const std::vector<std::byte> bytes = encode_png(3, 2, kPixels, parameters);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Image : public testing::Test {
 protected:
  std::unique_ptr<ByteSource> file_of(std::string_view bytes) { return os::open_file(folder_.write("a.png", bytes)); }

  test::TempFolder folder_;
};

TEST_F(Image, KeepsItsPixels) {
  const Png png = read_png(*file_of(png_with("")), Pixels::Read);
  EXPECT_EQ(png.width, 3);
  EXPECT_EQ(png.height, 2);
  EXPECT_EQ(png.rgb, kPixels);
  EXPECT_EQ(png.parameters, std::nullopt);
}

TEST_F(Image, UsesTheChunkThatTheTextNeeds) {
  EXPECT_THAT(png_with("café"), HasSubstr("\x0ftEXtparameters\0caf\xe9"s));
  EXPECT_THAT(png_with("灯"), HasSubstr("\x12iTXtparameters\0\0\0\0\0灯"s));
  for (const std::string& text : {"café\n{0} %s"s, "灯台 é 🌅"s, std::string(100'000, 'x')}) {
    EXPECT_EQ(read_png(*file_of(png_with(text)), Pixels::Skip).parameters, text);
  }
  EXPECT_EQ(read_png(*file_of(png_with("a\0b\xff"s)), Pixels::Skip).parameters, "a b\ufffd");
}

TEST_F(Image, FindsTextAfterThePixels) {
  std::string png = png_with("late");
  const size_t start = png.find("tEXt") - 4;
  const std::string chunk = png.substr(start, png.find("IDAT") - 4 - start);
  png.erase(start, chunk.size());
  png.insert(png.find("IEND") - 4, chunk);
  EXPECT_EQ(read_png(*file_of(png), Pixels::Skip).parameters, "late");
}

TEST_F(Image, EveryTruncationIsRefused) {
  const std::string png = png_with("text");
  for (size_t length = 0; length < png.size(); ++length) {
    const auto file = file_of(png.substr(0, length));
    EXPECT_EQ(is_png(*file), length >= 8);
    EXPECT_THAT([&] { read_png(*file, Pixels::Read); }, test::Fails(Fault::Input, "a.png is a damaged PNG")) << length;
  }
  EXPECT_FALSE(is_png(*file_of("<!DOCTYPE html>")));
}

TEST_F(Image, ReadsOneFromAutomatic1111) {
  const std::filesystem::path path = SFUMATO_TEST_DIR "/../../shared/data/images/automatic1111_cropped.png";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "../shared/data is not present";
  EXPECT_THAT(read_png(*os::open_file(path), Pixels::Skip).parameters.value_or(""), HasSubstr("\nSteps: "));
}

TEST(Parameters, FollowAutomatic1111) {
  EXPECT_EQ(format_parameters({"a cat,\non a mat", "blurry", {{"Steps", "20"}, {"Sampler", "Euler a"}}}),
            "a cat,\non a mat\nNegative prompt: blurry\nSteps: 20, Sampler: Euler a");
  EXPECT_EQ(format_parameters({.settings = {{"Steps", "1"}, {"Model", "灯, \"v2\"\n"}, {"VAE", "a:\xff"}}}),
            "Steps: 1, Model: \"灯, \\\"v2\\\"\\n\", VAE: \"a:\ufffd\"");
}

TEST_F(Image, ModelHashIsTheStartOfSha256) {
  const auto never = [] { return false; };
  EXPECT_EQ(model_hash(*file_of(""), never), "e3b0c44298");
  EXPECT_EQ(model_hash(*file_of("abc"), never), "ba7816bf8f");

  const auto large = file_of(std::string(3'000'000, 'a'));
  EXPECT_EQ(model_hash(*large, never), "2a152c8943");
  int asked = 0;
  EXPECT_EQ(model_hash(*large, [&] { return ++asked == 2; }), std::nullopt);
}

}  // namespace
}  // namespace sfumato::image
