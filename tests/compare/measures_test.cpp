// The references come from tests/oracle/compare.py.

#include <gmock/gmock.h>

#include <cmath>

#include "compare/clip_judge.h"
#include "compare/lettering.h"
#include "compare/prompt_list.h"
#include "compare/sheet.h"
#include "raster/similarity.h"
#include "seeded_model.h"
#include "support/fails.h"
#include "support/loopback_hub.h"
#include "support/references.h"
#include "support/temp_folder.h"
#include "support/temp_variable.h"

namespace sfumato::compare {
namespace {

using raster::Image;
using test::Fails;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

const test::References& references() {
  static const test::References all("compare");
  return all;
}

TEST(Similarity, IsAsScikitImageMeasuresIt) {
  for (const std::string name : {"noisy", "inverted", "flat"}) {
    const Image a = references().image(name + ".a");
    const Image b = references().image(name + ".b");
    const std::vector<float> expected = references().floats(name + ".measures");
    EXPECT_NEAR(raster::psnr(a, b), expected[0], 1e-5) << name;
    EXPECT_NEAR(raster::ssim(a, b).value(), expected[1], 1e-6) << name;
    EXPECT_TRUE(std::isinf(raster::psnr(a, a)));
    EXPECT_NEAR(raster::ssim(a, a).value(), 1, 1e-12);
  }
  const Image narrow = Image::filled(10, 50, raster::kRgb);
  EXPECT_EQ(raster::ssim(narrow, narrow), std::nullopt);
}

TEST(Similarity, ADifferenceSaturates) {
  EXPECT_THAT(raster::difference({1, 1, 3, {5, 9, 0}}, {1, 1, 3, {7, 9, 200}}, 8).bytes, ElementsAre(16, 0, 255));
}

class Judging : public testing::Test {
 protected:
  Judging() { seeded::write_folder("small-clip", folder.path()); }

  ClipJudge open(const std::string& model) const { return {model, listener, api::all_facilities()}; }

  static void expect_references(ClipJudge judge) {
    const std::vector views{judge.view_of(references().image("noisy.a")),
                            judge.view_of(references().image("inverted.a"))};
    for (const std::string name : {"clip.0", "clip.1", "clip.2"}) {
      const std::vector<float> expected = references().floats(name);
      EXPECT_THAT(judge.score(references().text(name), views),
                  ElementsAre(DoubleNear(expected[0], 1e-3), DoubleNear(expected[1], 1e-3)))
          << name;
    }
  }

  static inline const test::TempFolder cache;
  const test::TempVariable cache_variable{"SFUMATO_CACHE", cache.path()};
  test::TempFolder folder;
  std::vector<std::string> warnings;
  const api::Listener listener{.message = [this](const api::Message& message) {
    if (message.kind == api::Message::Kind::Warning) warnings.push_back(message.text);
  }};
};

TEST_F(Judging, ScoresAsTransformersDoes) {
  expect_references(open(folder.path()));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("CLIP reads 75 tokens")));
}

TEST_F(Judging, TakesTheFileInAFolderAndAWholeProcessorsConfig) {
  folder.write("processor_config.json", R"({"image_processor": )" + folder.read("preprocessor_config.json") + "}");
  remove(folder / "preprocessor_config.json");
  expect_references(open(folder / "model.safetensors"));
}

TEST_F(Judging, TakesANameOnTheHub) {
  test::Tree tree{{"flax_model.msgpack", "other"}};
  for (const std::string& name : folder.files()) tree[name] = folder.read(name);
  test::LoopbackHub hub;
  hub.publish("me/clip", tree);
  const test::TempFolder home;
  const test::TempVariable endpoint("HF_ENDPOINT", hub.endpoint());
  const test::TempVariable hub_home("HF_HOME", home.path());
  const test::TempVariable hub_cache("HF_HUB_CACHE", home.path());
  const test::TempVariable online("HF_HUB_OFFLINE", "0");
  const test::TempVariable anonymous("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  expect_references(open("me/clip"));
  EXPECT_THAT(hub.take_downloads(), testing::UnorderedElementsAreArray(folder.files()));
}

TEST_F(Judging, RefusesWhatIsNotAWholeClip) {
  EXPECT_THAT([&] { open(folder / "absent"); }, Fails(Fault::Input, "does not exist. Give a whole CLIP model"));
  seeded::write_folder("small-sd1", folder / "sd");
  EXPECT_THAT([&] { open(folder / "sd"); }, Fails(Fault::Input, "has no weights"));
  EXPECT_THAT([&] { open(folder / "sd/unet"); }, Fails(Fault::Input, "has no CLIP text transformer"));
  EXPECT_THAT([&] { open(folder / "sd/text_encoder"); }, Fails(Fault::Input, "has no vision transformer"));
  folder.write("config.json", R"({"model_type": "clip", "text_config": {"hidden_act": "relu"}})");
  EXPECT_THAT([&] { open(folder.path()); }, Fails(Fault::Input, "text_config.hidden_act is \"relu\""));
  remove(folder / "config.json");
  EXPECT_THAT([&] { open(folder.path()); }, Fails(Fault::Input, "has no config.json"));
}

TEST(PlainWords, AreWhatThePromptEndsUpAskingFor) {
  EXPECT_EQ(plain_words("a (red:1.3) [fox:owl:0.4]<lora:ink:0.8>, 16:9", 20), "a red owl, 16:9");
  EXPECT_THAT(plain_words("a fox BREAK snow AND dusk:0.5 AND fog:-1", 20),
              testing::MatchesRegex("a fox +snow +dusk *"));
}

TEST(PromptList, ReadsAsPeopleSaveIt) {
  const test::TempFolder folder;
  const auto read = [&](const char* name, std::string_view text) {
    return read_prompt_list(folder.write(name, text), {});
  };
  const auto expected = ElementsAre("a fox, red", "#1 \"café\"");
  EXPECT_THAT(read("a.txt", "\uFEFF# Mine\r\n  a fox, red \r\n\r\n\uFEFF#1 \"café\"\t\r\n\x1a"), expected);
  EXPECT_THAT(read("a.txt", "a fox, red\r#1 \"caf\xE9\""), expected);
  EXPECT_THAT(read("a.csv", "\"a fox, red\",,\n,,\n\"#1 \"\"café\"\"\",,\n"), expected);
  EXPECT_THAT(read("a.txt", R"("A" and "B")"), ElementsAre(R"("A" and "B")"));
  EXPECT_THAT([&] { read("a.tsv", "\nPrompt\tCategory"); }, Fails(Fault::Input, "more than one column in line 2"));
  EXPECT_THAT([&] { read("a.csv", R"("a fox","1")"); }, Fails(Fault::Input, "more than one column in line 1"));
  EXPECT_THAT([&] { read("a.json", "[]"); }, Fails(Fault::Input, "is JSON"));
  EXPECT_THAT([&] { read("a.txt", "# Later\n\n"); }, Fails(Fault::Input, "has no prompt"));
}

TEST(Sheet, BreaksLinesAtSpacesAndEndsALongTextWithAnEllipsis) {
  EXPECT_THAT(break_lines("one two\nsix", 16, 70, 3), ElementsAre(U"one two ", U"six"));
  EXPECT_THAT(break_lines("one two six", 16, 48, 1), ElementsAre(U"one \u2026"));
  EXPECT_THAT(break_lines("\xFF", 16, 1, 2), ElementsAre(U"\uFFFD"));
}

TEST(Sheet, TheLargestFitsInAWebP) {
  const Image picture = for_sheet(Image::filled(2, 8192, raster::kRgb));
  EXPECT_EQ(picture.height, kMaxSheetSide);
  const Image widest = Image::filled(kMaxSheetSide, 1, raster::kRgb);
  const Label wordy{std::string(1000, ' '), std::string(1000, ' ')};
  const auto height_with = [&](size_t rows) {
    return draw_sheet({wordy, wordy, wordy}, std::vector(rows, SheetRow{wordy, {widest, widest, widest}}), "end")
        .height;
  };
  EXPECT_LT(height_with(1) + (kMaxSheetRows - 1) * (height_with(2) - height_with(1)) + kMaxSheetRows * kMaxSheetSide,
            16384);
}

}  // namespace
}  // namespace sfumato::compare
