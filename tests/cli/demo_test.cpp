#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>

#include "cli/user.h"
#include "image/png.h"
#include "os/file.h"
#include "os/processor.h"
#include "support/psnr.h"
#include "support/shape_classifier.h"

namespace sfumato::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

image::Png read_picture(const fs::path& path) { return image::read_png(*os::open_file(path), image::Pixels::Read); }

Sighting look_at(const fs::path& path) {
  const image::Png png = read_picture(path);
  return classify_shape(png.width, png.height, png.rgb);
}

class Demo : public User {
 protected:
  Sighting draw(const std::string& prompt) {
    succeed({"generate", "-m", "demo", "-p", prompt, "--seed", std::to_string(++seed_), "-o", "out.png"});
    return look_at(here / "out.png");
  }

 private:
  int seed_ = 0;
};

/// Two pictures each of 24 prompts.
class PromptTest : public User {
 protected:
  struct Result {
    std::vector<std::vector<uint8_t>> pictures;
    Words misses;
  };

  const Result& in_f32() {
    static const Result result = take({"--weights", "f32"});
    return result;
  }

  /// Prints how a setting does, and gives its misses and its lowest PSNR.
  std::pair<size_t, double> against_f32(const Words& flags) {
    const Result result = take(flags);
    std::vector<double> decibels;
    std::ranges::transform(result.pictures, in_f32().pictures, std::back_inserter(decibels), psnr);
    std::ranges::sort(decibels);
    fmt::print("{}: {} of 48 match; {:.1f} dB in the median, {:.1f} at the lowest\n", fmt::join(flags, " "),
               48 - result.misses.size(), decibels[24], decibels[0]);
    return {result.misses.size(), decibels[0]};
  }

 private:
  Result take(const Words& flags) {
    Result result;
    for (const char* colour : {"red", "green", "blue", "yellow"}) {
      for (const char* shape : {"circle", "square", "triangle"}) {
        for (const char* background : {"white", "black"})
          add(Sighting{colour, shape, background}.caption(), flags, result);
      }
    }
    return result;
  }

  void add(const std::string& prompt, const Words& flags, Result& result) {
    const std::string seed = std::to_string(result.pictures.size());
    succeed(Words{"generate", "-m", "demo", "-p", prompt, "--seed", seed, "--count", "2", "-o", "out.png"} + flags);
    for (const char* name : {"out-1.png", "out-2.png"}) {
      const std::string seen = look_at(here / name).caption();
      if (seen != prompt)
        result.misses.push_back(fmt::format("seed {} of {} gave {}", result.pictures.size(), prompt, seen));
      result.pictures.push_back(read_picture(here / name).rgb);
    }
  }
};

TEST_F(PromptTest, TheDemoModelDrawsWhatThePromptSays) {
  ASSERT_EQ(in_f32().pictures.size(), 48);
  fmt::print("{} of 48 pictures match their prompts\n", 48 - in_f32().misses.size());
  EXPECT_LE(in_f32().misses.size(), 4) << testing::PrintToString(in_f32().misses);
}

TEST_F(PromptTest, EightBitsKeepItsScoreAndItsPictures) {
  // Naming a target spares int8 its trial of speed, which a busy machine could fail.
  const Words bytes{"--precision", "int8", "--target", os::x86_level() > 0 ? "cpu:x86-64-v3" : "cpu:armv8-a-dotprod"};
  for (const Words& flags : {Words{"--weights", "q8"}, bytes + Words{"--weights", "q8"}}) {
    const auto [misses, decibels] = against_f32(flags);
    EXPECT_LE(misses, in_f32().misses.size());
    EXPECT_GE(decibels, 30);
    EXPECT_LT(decibels, 60) << "nothing was rounded";
  }
}

TEST_F(PromptTest, FourBitsStillDrawWhatThePromptSays) { EXPECT_LE(against_f32({"--weights", "q4"}).first, 4); }

TEST_F(Demo, DrawsWhatThePromptSaysInFewSteps) {
  const std::string prompt = "a red circle on a white background";
  for (const char* steps : {"4", "6"}) {
    succeed({"generate", "-m", "demo", "-p", prompt, "--steps", steps, "--seed", "1", "--count", "2", "-o", "out.png"});
    for (const char* name : {"out-1.png", "out-2.png"}) EXPECT_EQ(look_at(here / name).caption(), prompt) << steps;
  }
}

TEST_F(Demo, KnowsItsOtherWordsAndPassesOverTheRest) {
  EXPECT_EQ(draw("a happy yellow star on a black background").caption(), "a yellow star on a black background");
  EXPECT_EQ(draw("a sleepy pink heart on a white background").caption(), "a pink heart on a white background");
  EXPECT_EQ(draw("Dark photograph of a violet ball, 4k").caption(), "a purple circle on a black background");
  EXPECT_THAT(draw("orange triangle").caption(), HasSubstr("orange triangle"));
}

TEST_F(Demo, DrawsWhatDiffusersDraws) {
  const fs::path references = fs::path(SFUMATO_TEST_DIR) / "oracle" / "demo";
  const auto cases = nlohmann::json::parse(std::ifstream(references / "cases.json"));
  ASSERT_GE(cases.size(), 3);
  for (const auto& [name, flags] : cases.items()) {
    succeed(Words{"generate", "-m", "demo", "-o", "out.png"} + flags.get<Words>());
    const double decibels = psnr(read_picture(here / "out.png").rgb, read_picture(references / (name + ".png")).rgb);
    fmt::print("{}: {:.1f} dB\n", name, decibels);
    EXPECT_GE(decibels, 50) << name;
  }
}

TEST_F(Demo, DrawsNearlyTheSameInBf16) {
  const Words star{"generate", "-p", "a happy yellow star on a black background", "--seed", "1", "--json", "-o"};
  const auto precision_of = [&](const Words& words) { return nlohmann::json::parse(succeed(words).out)["precision"]; };
  succeed(star + Words{"f32.png", "-m", "demo"});
  const Words narrow{"-m", "demo", "--precision", "bf16"};
  EXPECT_THAT(succeed(star + Words{"sse2.png", "--target", "cpu:x86-64", "--steps", "1"} + narrow).err,
              HasSubstr("cpu:x86-64 cannot multiply bf16"));
  if (!os::has_bf16_dot_products()) GTEST_SKIP() << "this processor lacks bf16";

  EXPECT_EQ(precision_of(star + Words{"bf16.png"} + narrow), "bf16");
  const std::vector<uint8_t> rounded = read_picture(here / "bf16.png").rgb;
  EXPECT_GE(psnr(rounded, read_picture(here / "f32.png").rgb), 40);
  EXPECT_FALSE(rounded == read_picture(here / "f32.png").rgb);

  succeed(Words{"build", "-o", "package"} + narrow);
  EXPECT_EQ(precision_of(star + Words{"packaged.png", "-m", "package"}), "bf16");
  EXPECT_TRUE(read_picture(here / "packaged.png").rgb == rounded);
}

TEST_F(Demo, IsNotHiddenByALocalNamesake) {
  EXPECT_THAT(succeed({"inspect", "demo"}).err, Not(HasSubstr("./demo")));
  fs::create_directory_symlink(model("small-sdxl", "folder"), here / "demo");
  const Outcome built_in = succeed({"inspect", "demo"});
  EXPECT_THAT(built_in.out, HasSubstr("share/sfumato/demo/unet"));
  EXPECT_THAT(built_in.err, HasSubstr("write ./demo"));
  EXPECT_THAT(succeed({"inspect", "./demo"}).out, HasSubstr("sdxl"));

  fs::remove(here / "demo");
  succeed({"build", "-m", "demo", "-o", "demo"});
  EXPECT_EQ(succeed({"inspect", "demo"}).out, built_in.out);
  succeed({"generate", "-m", "./demo", "-p", "a red circle", "--seed", "1", "-o", "out.png"});
  EXPECT_THAT(look_at(here / "out.png").caption(), HasSubstr("red circle"));
}

TEST_F(Demo, IsFoundThroughALinkToTheProgramButNotFromACopy) {
  Command moved = command(generate("demo"));
  moved.arguments[0] = elsewhere / "bin/sfumato";
  fs::create_directory(elsewhere / "bin");
  fs::create_symlink(SFUMATO_PROGRAM, moved.arguments[0]);
  EXPECT_EQ(run(moved).status, 0);

  fs::remove(moved.arguments[0]);
  fs::copy_file(SFUMATO_PROGRAM, moved.arguments[0]);
  const Outcome outcome = run(moved);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("is not at " + (fs::canonical(elsewhere.path()) / "share/sfumato/demo").string()));
}

/// What the classifier makes of a figure on white, given as a test of points from -1 to 1.
std::string classified(const std::function<bool(double, double)>& covers, std::array<uint8_t, 3> colour = {200, 0, 0}) {
  constexpr int kSide = 96;
  std::vector<uint8_t> rgb(size_t{3} * kSide * kSide, 255);
  for (int y = 0, at = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x, at += 3) {
      if (covers(2.0 * x / kSide - 1, 2.0 * y / kSide - 1)) std::ranges::copy(colour, rgb.begin() + at);
    }
  }
  const Sighting seen = classify_shape(kSide, kSide, rgb);
  return seen.colour + " " + seen.shape;
}

TEST(ShapeClassifier, NamesShapesAndRefusesOthers) {
  using std::abs, std::hypot;
  EXPECT_EQ(classified([](double x, double y) { return hypot(x - 0.2, y) < 0.5; }), "red circle");
  EXPECT_EQ(classified([](double x, double y) { return abs(x) + abs(y) < 0.7; }, {0, 0, 255}), "blue square");
  EXPECT_EQ(classified([](double x, double y) { return y < 0.5 && 1.7 * abs(x) < y + 0.6; }, {0, 160, 0}),
            "green triangle");
  EXPECT_EQ(classified([](double x, double y) { return hypot(x, 2 * y) < 0.8; }), "red unclear");
  EXPECT_EQ(classified([](double x, double y) { return hypot(abs(x) - 0.5, y) < 0.3; }), "red unclear");
  EXPECT_EQ(classified([](double x, double y) { return hypot(x, y) < 0.5; }, {90, 90, 90}), "unclear unclear");
  EXPECT_EQ(classified([](double, double) { return true; }), "unclear unclear");
}

TEST_F(Demo, AnUntrainedModelFailsTheClassifier) {
  succeed(generate() + Words{"-p", "a red circle on a white background"});
  EXPECT_EQ(look_at(here / "out.png").shape, "unclear");
}

}  // namespace
}  // namespace sfumato::test
