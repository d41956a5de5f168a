#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "cli/arguments.h"
#include "cli/user.h"
#include "image/file.h"
#include "os/file.h"
#include "package/manifest.h"
#include "support/fails.h"
#include "support/psnr.h"

// The flags that go beyond a prompt, and repeating an image. What each feature draws is checked in its own suite.
namespace sfumato::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const fs::path kStored = fs::path(SFUMATO_TEST_DIR) / "cli" / "stored";

formats::TensorToWrite wavy(std::string name, const Dims& dims) {
  const auto produce = [dims](const formats::Sink& sink) {
    std::vector<float> values(element_count(dims));
    for (size_t index = 0; index < values.size(); ++index)
      values[index] = static_cast<float>(index * 7 % 11) / 16 - 0.25F;
    sink(std::as_bytes(std::span(values)));
  };
  return {std::move(name), {DType::F32, dims}, produce};
}

cli::Arguments parse(const Words& flags) {
  const Words words = Words{"sfumato", "generate", "-m", "demo"} + flags;
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), [](const std::string& word) { return word.c_str(); });
  return cli::parse_arguments(static_cast<int>(pointers.size()), pointers.data());
}

class Features : public User {
 protected:
  Features() {
    raster::Image mask = raster::Image::filled(50, 30, raster::kRgb);
    raster::paste(mask, raster::Image::filled(20, 10, raster::kRgb, 255), 10, 10);
    save("mask.png", mask);
    save("photo.png", photo());
  }

  static raster::Image photo(int64_t channels = raster::kRgb) {
    raster::Image image = raster::Image::filled(50, 30, channels);
    for (size_t at = 0; at < image.bytes.size(); ++at) image.bytes[at] = at * at / 97;
    return image;
  }

  void save(const std::string& name, const raster::Image& image, std::string_view text = {}) const {
    os::write_atomically(here / name, image::encode(image::Format::Png, image, {.parameters = text}));
  }

  /// A LoRA and an embedding for the small model.
  static void write_adapters(const fs::path& folder) {
    const seeded::TensorFile file = seeded::single_file("small-sd1");
    const std::string weight = "model.diffusion_model.middle_block.1.transformer_blocks.0.attn2.to_v.weight";
    const Dims dims = std::ranges::find(file.tensors, weight, &formats::TensorToWrite::name)->info.dims;
    const std::string key = "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_v";
    fs::create_directories(folder);
    seeded::write({{wavy(key + ".lora_down.weight", {2, dims[1]}), wavy(key + ".lora_up.weight", {dims[0], 2})}},
                  folder / "ink.safetensors");
    seeded::write({{wavy("emb_params", {2, dims[1]})}}, folder / "Reynard.safetensors");
  }

  image::Picture picture(const fs::path& name = "out.png") const {
    return image::read_picture(*os::open_file(here / name));
  }
  json ask(const Words& words) const { return json::parse(succeed(words + Words{"--json"}).out); }

  std::string refusal(const Words& words) const {
    const Words before = here.files();
    const Outcome outcome = run(command(words));
    EXPECT_EQ(outcome.status, 2) << outcome.err;
    EXPECT_THAT(outcome.err, Not(HasSubstr("Sampling")));
    EXPECT_EQ(here.files(), before);
    return outcome.err;
  }

  static Words from(const std::string& path) { return {"generate", "--from", path, "-o", "again.png"}; }

  /// Returns the text.
  std::string expect_repeats(const Words& flags, const Words& hints = {"--model-dir", shared().path()}) const {
    succeed(generate() + flags);
    EXPECT_EQ(ask(from("out.png") + hints)["unhonoured"], json::array());
    EXPECT_EQ(picture("again.png").parameters, picture().parameters);
    EXPECT_TRUE(here.read("again.png") == here.read("out.png"));
    return picture().parameters.value();
  }
};

TEST_F(Features, TheOutputsNameChoosesItsFormat) {
  EXPECT_THAT(succeed(generate() + Words{"--quality", "50"}).err, HasSubstr("warning: --quality has no effect"));
  succeed(generate() + Words{"-o", "out.JPG"});
  succeed(generate() + Words{"-o", "out.webp", "--quality", "100"});
  EXPECT_EQ(picture("out.webp").image, picture().image);
  EXPECT_EQ(ask({"inspect", "out.webp"})["format"], "webp");
  EXPECT_THAT(succeed({"inspect", "out.JPG"}).out, AllOf(HasSubstr("64x64 JPEG"), HasSubstr(*picture().parameters)));
  succeed(from("out.JPG") + Words{"-m", model()});
  EXPECT_TRUE(here.read("again.png") == here.read("out.png"));
}

TEST_F(Features, InpaintingKeepsThePhotoWithItsTransparency) {
  const raster::Image original = photo(raster::kRgba);
  save("photo.png", original);
  const json result = ask(generate() + Words{"-i", "photo.png", "--mask", "mask.png"});
  EXPECT_EQ(json({result["width"], result["height"], result["strength"]}), json({50, 30, 0.75}));
  raster::Image drawn = picture().image;
  const raster::Rect marked{10, 10, 20, 10};
  EXPECT_EQ(raster::alpha_of(raster::crop(drawn, marked)), raster::Image::filled(20, 10, raster::kGrey, 255));
  raster::paste(drawn, raster::crop(original, marked), 10, 10);
  EXPECT_EQ(drawn, original);
}

TEST_F(Features, MistakesAreFoundBeforeDrawing) {
  here.write("notes.png", "some notes");
  const std::pair<Words, const char*> mistakes[] = {
      {{"-i", "absent.png"}, "absent.png"},
      {{"-i", "notes.png"}, "notes.png is not a PNG, JPEG or WebP"},
      {{"-i", ""}, "--init-image is empty"},
      {{"-i", "photo.png", "-o", "./photo.png"}, "would replace the init image"},
      {{"-i", "photo.png", "--mask", "mask.png", "-o", "mask.png"}, "would replace the mask"},
      {{"-i", "photo.png", "--strength", "75"}, "--strength 75 is out of range"},
      {{"--mask", "mask.png"}, "--init-image"},
      {{"--control-image", "photo.png"}, "needs a --controlnet"},
      {{"--controlnet", "net"}, "--controlnet net has no picture"},
      {{"--lora", "absent.safetensors:0.5"}, "--lora: absent.safetensors does not exist"},
      {{"--lora", "photo.png:0,5"}, "the scale of --lora photo.png needs a number"},
      {{"--lora-dir", "absent"}, "--lora-dir absent is not a folder"},
      {{"--upscaler", "lanzcos"}, "lanczos"},
      {{"--preview", "preview.png"}, "--preview-vae"},
      {{"--quality", "0"}, "--quality 0 is out of range"},
      {{"--prompt-file", "notes.png"}, "both given"},
      {{"--from", "photo.png"}, "photo.png has no parameters text"},
  };
  for (const auto& [flags, cause] : mistakes) EXPECT_THAT(refusal(generate() + flags), HasSubstr(cause));
}

TEST_F(Features, FlagsWithNoEffectGetWarnings) {
  EXPECT_EQ(
      ask(generate() + Words{"--mask-blur", "4", "--canny", "--refiner-strength", "0.3", "--skip-missing"})["warnings"],
      json({"--mask-blur has no effect without --mask.", "--canny has no effect without --controlnet.",
            "--refiner-strength has no effect without --refiner.", "--skip-missing has no effect without --from."}));
}

TEST_F(Features, ADriveLetterIsNoScale) {
  const std::string odd = here.write("v:2", "");
  using pipeline::Lora;
  EXPECT_THAT(parse({"-p", "", "--lora", "C:\\a.pt", "--lora", "C:/a.pt:-0.5", "--lora", "D:1", "--lora", "ab:.5",
                     "--lora", odd})
                  .request.loras,
              ElementsAre(Lora{"C:\\a.pt"}, Lora{"C:/a.pt", -0.5}, Lora{"D:1"}, Lora{"ab", 0.5}, Lora{odd}));
}

TEST_F(Features, AControlNetsFlagsFollowItOrComeInOrder) {
  for (const Words& flags :
       {Words{"--controlnet", "a", "--control-image", "1", "--control-net", "b", "--control-image", "2"},
        Words{"--control-image", "1", "--control-image", "2", "--controlnet", "a", "--controlnet", "b"}}) {
    const cli::Arguments arguments = parse(flags + Words{"--canny", "--control-end", "0.5", "-p", ""});
    const auto& controls = arguments.request.controls;
    EXPECT_THAT(arguments.filing.pictures.controls, ElementsAre("1", "2"));
    EXPECT_EQ(std::tuple(controls[0].path, controls[0].end, controls[0].canny.has_value()),
              std::tuple("a"s, 1.0, false));
    EXPECT_EQ(std::tuple(controls[1].path, controls[1].end, controls[1].canny.has_value()),
              std::tuple("b"s, 0.5, true));
  }
}

TEST_F(Features, APromptFileIsReadHoweverItWasSaved) {
  const auto prompt_in = [&](std::string_view bytes) {
    return parse({"--prompt-file", here.write("p.txt", bytes)}).request.prompt;
  };
  for (const std::string& bytes : {"é\nb"s, "\xEF\xBB\xBFé\r\nb\r\n\r\n"s, "é\rb \r"s, "\xE9\r\nb"s,
                                   "\xFF\xFE\xE9\0\r\0\n\0b\0"s, "\xFE\xFF\0\xE9\0\n\0b"s}) {
    EXPECT_EQ(prompt_in(bytes), "é\nb");
  }
  for (const std::string& bytes : {"{\\rtf1 a}"s, "PK\3\4\0"s, "\xFF\xFE\0\xD8"s}) {
    EXPECT_THAT([&] { prompt_in(bytes); }, Fails(Fault::Input, "p.txt is not plain text"));
  }
}

TEST_F(Features, AFlaggedImageIsReportedAndNotSaved) {
  seeded::write_folder("small-sd1", elsewhere.path());
  seeded::write_folder("small-safety-checker-strict", elsewhere.path());
  const json result =
      ask(generate(elsewhere.path()) + Words{"--preview-vae", model("small-taesd"), "--preview", "p.png"});
  EXPECT_EQ(json({result["flagged"], result["images"]}), json::parse("[[1], []]"));
  EXPECT_FALSE(exists(here / "p.png"));
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("--no-safety-checker"));
  EXPECT_FALSE(exists(here / "out.png"));
  EXPECT_EQ(ask(generate(elsewhere.path()) + Words{"--no-safety-checker"})["images"], json({"out.png"}));
}

TEST_F(Features, BenchAndVerifyCoverTheEncoderAndAControlNet) {
  const Words flags = {
      "-m", model(), "-i", "photo.png", "--controlnet", model("small-sd1-controlnet"), "--control-image", "photo.png"};
  const json timed = ask(Words{"bench"} + flags);
  EXPECT_GT(timed["seconds"]["encode"], 0);
  EXPECT_EQ(timed["controlnets"].size(), 1);
  const json verified = ask(Words{"verify", "-W", "24", "-H", "16"} + flags);
  EXPECT_EQ(verified["passed"], true);
  EXPECT_THAT(verified["graphs"].dump(), AllOf(HasSubstr("\"encoder\""), HasSubstr("control")));
}

TEST_F(Features, EverySettingIsRepeated) {
  write_adapters(shared() / "adapters");
  const std::string net = model("small-sd1-controlnet");
  EXPECT_THAT(expect_repeats({"-p",
                              "a (red:1.2) reynard",
                              "-n",
                              "",
                              "--embedding",
                              shared() / "adapters/Reynard.safetensors",
                              "--lora",
                              shared() / "adapters/ink.safetensors:0.8",
                              "--sampler",
                              "euler-a",
                              "--eta",
                              "0.5",
                              "--guidance-rescale",
                              "0.3",
                              "-i",
                              "photo.png",
                              "--strength",
                              "0.6",
                              "--mask",
                              "mask.png",
                              "--invert-mask",
                              "--mask-blur",
                              "1.5",
                              "--only-masked",
                              "--mask-padding",
                              "3",
                              "--controlnet",
                              net,
                              "--control-image",
                              "photo.png",
                              "--canny-low",
                              "50",
                              "--controlnet",
                              net,
                              "--control-image",
                              "mask.png",
                              "--control-strength",
                              "0.4",
                              "--control-end",
                              "0.9"}),
              AllOf(HasSubstr("reynard <lora:ink:0.8>\n"), HasSubstr("Denoising strength: 0.6"),
                    HasSubstr("Inpaint area: Only masked"),
                    HasSubstr("ControlNet 1: \"Module: none, Model: small-sd1-controlnet, Weight: 0.4, ")));
  EXPECT_THAT(expect_repeats({"-W", "24", "-H", "16", "--hires-width", "40", "--upscaler", model("small-esrgan-x2"),
                              "--hires-steps", "3", "--refiner", model(), "--refiner-switch-at", "0.7", "--taesd",
                              model("small-taesd"), "--preview", "preview.jpg"}),
              HasSubstr("Hires resize: 40x0, Hires steps: 3, Hires upscaler: small-esrgan-x2, Refiner: small-sd1, "
                        "Refiner switch at: 0.7"));
  EXPECT_EQ(picture("preview.jpg").format, image::Format::Jpeg);
  expect_repeats({"-p", "(a) <lora:b>", "--literal-prompt", "--lora", shared() / "adapters/ink.safetensors:2", "-i",
                  "photo.png", "--upscaler", "Latent (nearest)", "--hires-scale", "1.2", "--hires-strength", "0.5"});
}

TEST_F(Features, RepeatingSaysWhatToGive) {
  write_adapters(elsewhere.path());
  const Words lora = {"--lora", elsewhere / "ink.safetensors"};
  expect_repeats({"--lora", elsewhere / "ink.safetensors:0.5", "-i", "photo.png"}, lora + Words{"-m", model()});
  EXPECT_THAT(refusal(from("out.png")),
              AllOf(HasSubstr("Model: small-sd1 (give --model)"), HasSubstr("LoRA: ink (give --lora")));
  EXPECT_THAT(refusal(from("out.png") + lora + Words{"-m", model(), "-o", "out.png"}), HasSubstr("would replace"));

  save("photo.png", photo(raster::kRgba));
  const Words words = from("out.png") + Words{"-m", model(), "--lora-dir", elsewhere.path()};
  EXPECT_THAT(refusal(words), HasSubstr("photo.png is not the same"));
  const json result = ask(words + Words{"--skip-missing", "--seed", "5", "--steps", "3"});
  EXPECT_EQ(json({result["seed"], result["steps"], result["strength"], result["loras"][0]["scale"]}),
            json({5, 3, nullptr, 0.5}));
  EXPECT_EQ(result["unhonoured"].size(), 1);
}

TEST_F(Features, PicturesFromEveryReleaseAreRepeated) {
  const auto expect_same = [&](const char* name, const Words& hints) {
    const json result = ask(from(kStored / name) + Words{"-m", model()} + hints);
    EXPECT_EQ(result["warnings"], json::array());
    // Another CPU rounds differently.
    EXPECT_GE(psnr(picture("again.png").image.bytes, picture(kStored / name).image.bytes), 50) << name;
  };
  expect_same("0.1.0.png", {});
  write_adapters(elsewhere.path());
  // The shared folder gains namesakes as other tests run.
  for (const fs::path file : {model(), model("small-sd1-controlnet")}) fs::copy(file, elsewhere.path());
  expect_same("everything.png", {"--model-dir", elsewhere.path(), "--model-dir", here.path()});

  save("brackets.png", photo(), "(a)\nSteps: 1, Version: Sfumato 0.1.0");
  EXPECT_TRUE(parse({"--from", here / "brackets.png"}).request.literal_prompt);
  EXPECT_FALSE(parse({"--from", here / "brackets.png", "-p", "(b)"}).request.literal_prompt);
}

TEST_F(Features, Automatic1111sImagesGetItsDefaultsAndAListOfTheRest) {
  save("theirs.png", photo(),
       "a fox <lora:absent:1>\nNegative prompt: fog\nSteps: 2, Sampler: DPM++ 2M, CFG scale: 5, Seed: 3, Size: 24x16, "
       "Model hash: 0123456789, Model: other, Denoising strength: 0.5, Clip skip: 2, ENSD: 31337, Hires upscale: 1.5, "
       "Hires steps: 99999, Hires upscaler: 4x-UltraSharp, Lora hashes: \"absent: 50b3f6a2ecf7\", Version: v1.6.1");
  const json result = ask(from("theirs.png") + Words{"-m", model()});
  EXPECT_EQ(json({result["rng"], result["schedule"], result["seed"], result["clip_skip"], result["width"],
                  result["hires"]["strength"]}),
            json({"cuda", "linspace", 3, 2, 36, 0.5}));
  EXPECT_EQ(result["unhonoured"], json({"ENSD: 31337", "Hires steps: 99999", "LoRA: absent (give --lora or --lora-dir)",
                                        "Hires upscaler: 4x-UltraSharp (give --upscaler)"}));
  EXPECT_THAT(result["warnings"].back().get<std::string>(), HasSubstr("was made with another model"));

  const fs::path real = SFUMATO_TEST_DIR "/../../shared/data/images/automatic1111_cropped.jpg";
  if (!exists(real)) GTEST_SKIP() << "../shared/data is not present";
  const cli::Arguments arguments = parse({"--from", real});
  EXPECT_EQ(std::tuple(arguments.request.sampler, arguments.request.height, arguments.request.seed),
            std::tuple(pipeline::Sampler::UniPc, 400, uint64_t{235284042}));
  EXPECT_THAT(arguments.original->record.unhonoured, testing::IsEmpty());
}

TEST_F(Features, AnImagesTextNamesFilesButNeverLeadsToThem) {
  write_adapters(elsewhere.path());
  const std::string relative = fs::relative(model(), here.path());
  fs::create_directory(here / "kit");
  here.write("kit/config.json", "{}");
  here.write(fs::path("kit") / package::kManifestName, "{}");
  for (const std::string& name : {model(), relative, "owner/repo"s, "kit"s, ".."s}) {
    save("theirs.png", photo(), "Steps: 1, Seed: 1, Model: " + name);
    EXPECT_THAT(refusal(from("theirs.png")), HasSubstr("(give --model)")) << name;
  }
  const std::string lora = elsewhere / "ink.safetensors";
  save("theirs.png", photo(), fmt::format("<lora:{}>\nSteps: 1, VAE: {}, Refiner: {}", lora, relative, model()));
  EXPECT_EQ(ask(from("theirs.png") + Words{"-m", model(), "--lora-dir", "kit"})["unhonoured"].size(), 3);
}

}  // namespace
}  // namespace sfumato::test
