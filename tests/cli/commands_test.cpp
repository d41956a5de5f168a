#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "cli/user.h"
#include "image/png.h"
#include "os/file.h"
#include "support/psnr.h"

namespace sfumato::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const fs::path kPictures = fs::path(SFUMATO_TEST_DIR) / "oracle" / "pictures";

class Commands : public User {
 protected:
  json ask(const Words& words) const { return json::parse(succeed(words + Words{"--json"}).out); }
  image::Png png(const fs::path& name = "out.png") const {
    return image::read_png(*os::open_file(here / name), image::Pixels::Read);
  }
  std::vector<uint8_t> pixels(const Words& words) const {
    succeed(words);
    return png().rgb;
  }

  static json cases() { return json::parse(std::ifstream(kPictures / "cases.json")); }
  /// How near our picture is to diffusers', in dB.
  double compare(const json& picture, const Words& more = {}) const {
    const Words words = {"generate", "-m", model(picture["model"], picture["format"]), "-o", "out.png"};
    std::ifstream reference(kPictures / (picture["name"].get<std::string>() + ".rgb"), std::ios::binary);
    return psnr(pixels(words + picture["args"].get<Words>() + more), {std::istreambuf_iterator<char>(reference), {}});
  }
};

TEST_F(Commands, DrawWhatDiffusersDraws) {
  ASSERT_GE(cases().size(), 13);
  for (const json& picture : cases()) {
    EXPECT_GE(compare(picture), 50) << picture["name"];
    EXPECT_EQ(png().width, picture["width"]);
    EXPECT_EQ(png().height, picture["height"]);
  }
}

TEST_F(Commands, OneChangedWordFailsTheComparison) {
  for (const json& picture : cases()) {
    if (picture["name"] != picture["model"].get<std::string>().substr(6)) continue;
    EXPECT_LT(compare(picture, {"-p", "a lighthouse at dawn"}), 40) << picture["name"];
  }
}

TEST_F(Commands, WiderWeightsAndOtherTargetsDrawTheSame) {
  EXPECT_GE(compare(cases()[0], {"--weights", "f32", "--precision", "f32", "--device", "cpu:0"}), 50);
  const json targets = ask({"devices"})["devices"][0]["targets"];
  EXPECT_GE(compare(cases()[0], {"--target", targets.front()}), 50);
}

TEST_F(Commands, ThePngSaysHowItWasMade) {
  succeed(generate() + Words{"-n", "fog", "-W", "41", "-H", "24", "--sampler", "DPM++ 2M Karras", "--cfg-scale", "6.5",
                             "--clip-skip", "2", "--rng", "cuda"});
  const std::string text = png().parameters.value();
  const std::string hash = run({.arguments = {"sha256sum", model()}}).out.substr(0, 10);
  EXPECT_THAT(text,
              testing::StartsWith("a fox\nNegative prompt: fog\nSteps: 2, Sampler: DPM++ 2M, Schedule type: Karras, "
                                  "CFG scale: 6.5, Seed: 1, Size: 41x24, Model hash: " +
                                  hash + ", Model: small-sd1, Clip skip: 2, RNG: NV, Version: Sfumato "));
  EXPECT_EQ(ask({"inspect", "out.png"})["parameters"], text);
  EXPECT_THAT(succeed({"inspect", "out.png"}).out, HasSubstr(text));
}

// Users keep their pictures, so each release that changes the text adds a file here, and none is ever rewritten.
TEST_F(Commands, PicturesFromEveryReleaseStillOpen) {
  const json found = ask({"inspect", SFUMATO_TEST_DIR "/cli/stored/0.1.0.png"});
  EXPECT_EQ(found["width"], 16);
  EXPECT_EQ(found["height"], 8);
  EXPECT_EQ(found["parameters"],
            "маяк, at dusk\nNegative prompt: fog\nSteps: 2, Sampler: Euler a, Schedule type: Karras, CFG scale: 6.5, "
            "Seed: 7, Size: 16x8, Model hash: 15cfce0b45, Model: small-sd1, Clip skip: 2, Prediction: eps, RNG: NV, "
            "Version: Sfumato 0.1.0");
}

TEST_F(Commands, SeveralImagesAreNumbered) {
  const json result = ask(generate() + Words{"--count", "3", "--batch-size", "2"});
  EXPECT_EQ(result["images"], json({"out-1.png", "out-2.png", "out-3.png"}));
  EXPECT_THAT(here.files(), ElementsAre("out-1.png", "out-2.png", "out-3.png"));
  EXPECT_THAT(png("out-3.png").parameters.value(), HasSubstr("Seed: 3,"));
  for (const char* phase : {"compile", "load", "text", "step", "decode"}) {
    EXPECT_GT(result["seconds"][phase], 0) << phase;
    EXPECT_LT(result["seconds"][phase], result["seconds"]["total"]) << phase;
  }
}

TEST_F(Commands, APickedSeedIsToldAndRepeatsThePicture) {
  const Words words = {"generate", "-m", model(), "-p", "a fox", "--steps", "1"};
  const Outcome first = succeed(words + Words{"--seed", "-1", "--json"});
  const std::string seed = json::parse(first.out)["seed"].dump();
  EXPECT_THAT(first.err, HasSubstr("Seed: " + seed + "\n"));
  EXPECT_EQ(succeed(words + Words{"--seed", seed}).out, "");
  EXPECT_EQ(here.read("sfumato-0001.png"), here.read("sfumato-0002.png"));
}

TEST_F(Commands, SayHowThePredictionWasDecided) {
  EXPECT_THAT(succeed(generate(model("small-sd2-v"))).err, ContainsRegex("The model predicts v, from .*probe"));
  const std::vector<uint8_t> probed = png().rgb;
  EXPECT_EQ(pixels(generate(model("small-sd2-v")) + Words{"--prediction", "v"}), probed);

  const json overridden = ask(generate(model("small-sd2-v")) + Words{"--prediction", "eps"});
  EXPECT_EQ(overridden["prediction_from"], "flag");
  EXPECT_EQ(overridden["seconds"]["probe"], 0);
  EXPECT_NE(png().rgb, probed);

  fs::copy_file(model(), elsewhere / "m.safetensors");
  elsewhere.write("m.yaml", "\xEF\xBB\xBFmodel:\r\n  params:\r\n    parameterization: \"v\"\r\n");
  EXPECT_THAT(succeed(generate(elsewhere / "m.safetensors")).err, ContainsRegex("predicts v, from .*m\\.yaml"));
}

TEST_F(Commands, ATurboModelGetsItsPreset) {
  fs::copy_file(model(), elsewhere / "sd_turbo.safetensors");
  const Outcome outcome = succeed({"generate", "-m", elsewhere / "sd_turbo.safetensors", "-p", "a fox", "-n", "fog",
                                   "-W", "64", "-H", "64", "--json"});
  const json result = json::parse(outcome.out);
  EXPECT_EQ(json({result["steps"], result["cfg_scale"], result["sampler"]}), json({4, 1, "euler-a"}));
  EXPECT_THAT(outcome.err, HasSubstr("Using the turbo preset"));
  EXPECT_THAT(outcome.err, HasSubstr("warning: --negative-prompt has no effect"));
}

TEST_F(Commands, OnlyALiteralPromptIsCutWithAWarning) {
  std::string prompt;
  for (int word = 0; word < 75; ++word) prompt += "fox ";
  EXPECT_EQ(ask(generate() + Words{"-p", prompt + "red owl"})["warnings"], json::array());
  EXPECT_EQ(ask(generate() + Words{"-p", prompt + "red owl", "--literal-prompt"})["warnings"],
            json({"--prompt is too long: the model reads 75 tokens, so 2 more were cut: \"red owl\""}));
}

TEST_F(Commands, AnyScriptWorksInPromptsAndPaths) {
  const std::string prompt = "-灯台 {0} %s منارة 🦊 \x1b[31m";
  fs::copy_file(model(), elsewhere / "模型 é\xFF.safetensors");
  const Words words = generate(elsewhere / "模型 é\xFF.safetensors") + Words{"-p", prompt};
  EXPECT_EQ(ask(words + Words{"-o", "маяк {}.png"})["images"][0], "маяк {}.png");
  EXPECT_THAT(png("маяк {}.png").parameters.value(), testing::StartsWith(prompt + "\nSteps"));
  EXPECT_THAT(succeed({"inspect", "маяк {}.png"}).out, HasSubstr("🦊 \\x1b[31m"));
  EXPECT_EQ(ask(words + Words{"-o", "caf\xE9.png"})["images"][0], "caf\uFFFD.png");
  EXPECT_TRUE(exists(here / "caf\xE9.png"));
}

TEST_F(Commands, APromptIsNeverTakenForSyntax) {
  for (const std::string prompt : {"bench", "[fox, owl]", "++", "--", "--help", "'fox'", ""}) {
    succeed(generate() + Words{"-p", prompt, "--negative-prompt=", "--steps", "1"});
    EXPECT_THAT(png().parameters.value(), testing::StartsWith(prompt.empty() ? "Steps: 1," : prompt + "\nSteps: 1,"));
  }
}

TEST_F(Commands, OtherWeightsAndSizesCompileNothing) {
  const json first = ask(generate());
  seeded::write_single_file("small-sd1", elsewhere / "other.safetensors", {.seed = 1});
  const json other = ask(generate(elsewhere / "other.safetensors"));
  EXPECT_EQ(other["kernels_compiled"], 0);
  EXPECT_EQ(other["kernels_cached"], first["kernels_compiled"].get<int>() + first["kernels_cached"].get<int>());
  EXPECT_EQ(ask(generate() + Words{"-W", "99", "-H", "72"})["kernels_compiled"], 0);
  EXPECT_EQ(ask(generate() + Words{"-W", "128", "-H", "128"})["kernels_compiled"], 0);
}

TEST_F(Commands, TwoProcessesShareACacheAndDamageToItIsRepaired) {
  const std::vector<uint8_t> expected = pixels(generate());
  const std::string file = here.read("out.png");
  cache = elsewhere.path();
  TempProcess other(command(generate() + Words{"-o", "other.png"}));
  EXPECT_EQ(pixels(generate()), expected);
  EXPECT_EQ(other.wait().status, 0);
  EXPECT_EQ(png("other.png").rgb, expected);

  const Words entries = elsewhere.files();
  ASSERT_GT(entries.size(), 10);
  for (const std::string& entry : {entries.front(), entries.back()}) {
    std::string bytes = elsewhere.read(entry);
    bytes[bytes.size() / 2] ^= 1;
    elsewhere.write(entry, bytes);
  }
  elsewhere.write(entries[1], "");
  EXPECT_EQ(ask(generate())["kernels_compiled"], 2);
  EXPECT_EQ(here.read("out.png"), file);
  EXPECT_EQ(ask(generate())["kernels_compiled"], 0);
}

TEST_F(Commands, DumpShowsEveryStage) {
  succeed(generate() + Words{"--dump", elsewhere / "dump"});
  for (const char* pattern : {"text/.*\\.graph$", "denoiser/.*\\.graph$", "decoder/.*\\.graph$", "\\.ll$"}) {
    EXPECT_THAT(elsewhere.files(), testing::Contains(ContainsRegex(pattern)));
  }
}

TEST_F(Commands, InspectSaysWhatAModelIsAndHowItKnows) {
  const json file = ask({"inspect", model("small-sdxl")});
  EXPECT_EQ(file["family"], "sdxl");
  EXPECT_EQ(file["prediction"], "eps");
  for (const char* part : {"unet", "vae", "text_encoder", "text_encoder_2"}) EXPECT_TRUE(file["parts"].contains(part));
  const json folder = ask({"inspect", model("small-sd2-v", "folder")});
  EXPECT_EQ(folder["prediction"], "v");
  EXPECT_EQ(folder["facts"]["prediction"]["evidence"], "config");
  EXPECT_THAT(succeed({"inspect", model()}).out, ContainsRegex("family +sd1\n"));
}

TEST_F(Commands, BenchProfilesKernels) {
  const json result = ask({"bench", "-m", model(), "--profile", "--steps", "2"});
  EXPECT_GT(result["peak_memory_bytes"], 1 << 20);
  EXPECT_GT(result["profile"]["peak_gflops"], 0);
  std::map<std::string, int> launches;
  for (const json& graph : result["profile"]["graphs"]) {
    for (const json& kernel : graph["kernels"]) launches[graph["name"]] += kernel["launches"].get<int>();
  }
  EXPECT_EQ(launches.size(), 4);
  EXPECT_EQ(launches["sampler"], 4);
  EXPECT_THAT(succeed({"bench", "-m", model(), "--profile"}).out, ContainsRegex("denoiser +launches .* of peak\n"));
  EXPECT_THAT(here.files(), testing::IsEmpty());
}

TEST_F(Commands, VerifyPassesASoundDevice) {
  const json result = ask({"verify", "-m", model("small-sdxl"), "-W", "40", "-H", "24"});
  EXPECT_EQ(result["passed"], true);
  EXPECT_EQ(result["graphs"].size(), 4);
}

TEST_F(Commands, HelpAndDevicesNeedNoModel) {
  EXPECT_THAT(succeed({"generate", "--help"}).out, HasSubstr("--cfg-scale"));
  EXPECT_THAT(succeed({"--version"}).out, ContainsRegex("^sfumato [0-9.]+\n$"));
  EXPECT_THAT(succeed({"devices"}).out, ContainsRegex("^cpu .*cuda +unavailable: "));
}

TEST_F(Commands, OnlyATerminalGetsAProgressBar) {
  Command slow = command(generate() + Words{"--steps", "1000", "-W", "256", "-H", "256"});
  slow.terminal_width = 80;
  TempProcess process(slow);
  EXPECT_TRUE(process.wait_for_error_text(" it/s  "));
  process.interrupt();
  EXPECT_THAT(process.wait().err, HasSubstr("\r\x1b[KInterrupted."));
  EXPECT_THAT(succeed(generate()).err, Not(ContainsRegex("[\r\x1b]")));
}

TEST(ProgressLine, FitsTheTerminal) {
  const api::Progress progress{.phase = api::Phase::Sample, .fraction = 0.25, .step = 5, .steps = 20, .images = 1};
  EXPECT_EQ(cli::progress_line(progress, 40, 60), "Sampling  [===         ]  5/20  0.12 it/s  2:00 left");
  EXPECT_EQ(cli::progress_line(progress, 40, 40), "Sampling   5/20  0.12 it/s  2:00 left");
  EXPECT_EQ(cli::progress_line(progress, 40, 9), "Sampling");
}

}  // namespace
}  // namespace sfumato::test
