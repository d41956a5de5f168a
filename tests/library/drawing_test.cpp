#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <set>
#include <thread>

#include "library/programmer.h"
#include "seeded_lora.h"

// What is drawn, and how a call keeps in touch. These go through the C++ header, and so through the C one too.
namespace sfumato::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

Image patterned(int64_t channels, const std::string& name = {}) {
  std::vector<uint8_t> pixels(50 * 30 * channels);
  for (size_t at = 0; at < pixels.size(); ++at) pixels[at] = at * at / 97;
  return {50, 30, channels, pixels.data(), pixels.size(), name};
}

class SameAsTheCommandLine : public Programmer {
 protected:
  void expect_same(const Image& drawn, const Words& flags) const {
    succeed(generate() + flags);
    EXPECT_EQ(drawn.parameters(), Image::read(here / "out.png").parameters());
    EXPECT_TRUE(png_of(drawn) == here.read("out.png"));
  }

  Image saved(const Image& image, const std::string& name) const {
    image.save(here / name);
    return image;
  }
};

TEST_F(SameAsTheCommandLine, WithDefaults) { expect_same(small().generate(fox()), {}); }

TEST_F(SameAsTheCommandLine, WithEverySettingOfTheSampler) {
  Request request = fox();
  request.prompt = "a (fox), ça va";
  request.negative_prompt = "blurry";
  request.width = 40;
  request.height = 24;
  request.clip_skip = 2;
  request.batch_size = 2;
  request.cfg_scale = 3.5;
  request.guidance_rescale = 0.5;
  request.eta = 0;
  request.sampler = "Euler a";
  request.schedule = "exponential";
  request.rng = "cuda";
  request.literal_prompt = true;
  const std::vector<Image> images = small().generate_many(request, 2);
  succeed(generate() + Words{"-p", request.prompt, "-n", "blurry", "-W", "40", "-H", "24", "--clip-skip", "2"} +
          Words{"--batch-size", "2", "--count", "2", "--cfg-scale", "3.5", "--guidance-rescale", "0.5", "--eta", "0"} +
          Words{"--sampler", "euler-a", "--schedule", "exponential", "--rng", "cuda", "--literal-prompt"});
  ASSERT_EQ(images.size(), 2);
  EXPECT_EQ(images[1].seed(), 2);
  EXPECT_TRUE(png_of(images[0]) == here.read("out-1.png"));
  EXPECT_TRUE(png_of(images[1]) == here.read("out-2.png"));
}

TEST_F(SameAsTheCommandLine, WithEveryKindOfNetwork) {
  const std::string ink = here / "ink.safetensors";
  const std::string embedding = std::string(SFUMATO_TEST_DIR) + "/oracle/prompts/inkwash.pt";
  seeded::write(seeded::lora("small-sd1", "kohya"), ink);
  seeded::write(seeded::lora("small-sd1", "older"), here / "wash.safetensors");
  const Image photo = saved(patterned(3, "photo.png"), "photo.png");
  const std::string controlnet = model("small-sd1-controlnet");

  Request request = fox();
  request.prompt = "an inkwash fox <lora:wash:0.3>";
  request.steps = 4;
  request.sampler = "DPM++ 2M Karras";
  request.loras = {{ink, 0.5}};
  request.lora_dir = here.path();
  request.embeddings = {embedding};
  request.init_image = Image::read(here / "photo.png");
  request.strength = 0.9;
  request.controls = {{controlnet, photo, 0.6, 0.25, 0.75, true, 50, 150}, {controlnet, photo}};
  request.hires = {.upscaler = model("small-esrgan-x2"), .scale = 1.5, .steps = 3, .strength = 0.6};
  request.refiner = {.path = model(), .switch_at = 0.7};
  request.taesd = model("small-taesd");
  const Image drawn = small().generate(request);
  EXPECT_THAT(std::string(drawn.parameters()), AllOf(HasSubstr("<lora:ink:0.5>"), HasSubstr("ControlNet 1")));
  expect_same(
      drawn, Words{"-p", request.prompt, "--steps", "4", "--sampler", "DPM++ 2M Karras", "--lora", ink + ":0.5"} +
                 Words{"--lora-dir", ".", "--embedding", embedding, "-i", "photo.png", "--strength", "0.9"} +
                 Words{"--controlnet", controlnet, "--control-image", "photo.png", "--control-strength", "0.6"} +
                 Words{"--control-start", "0.25", "--control-end", "0.75", "--canny-low", "50", "--canny-high", "150"} +
                 Words{"--controlnet", controlnet, "--control-image", "photo.png"} +
                 Words{"--upscaler", request.hires->upscaler, "--hires-scale", "1.5", "--hires-steps", "3"} +
                 Words{"--hires-strength", "0.6", "--refiner", model(), "--refiner-switch-at", "0.7"} +
                 Words{"--taesd", request.taesd});
  EXPECT_TRUE(png_of(small().generate(fox())) == fox_png());
}

TEST_F(SameAsTheCommandLine, WithAGreyMaskOverATransparentPicture) {
  std::vector<uint8_t> lower_half(50 * 30);
  std::fill(lower_half.begin() + 50 * 15, lower_half.end(), 255);
  Request request = fox();
  request.init_image = saved(patterned(4, "photo.png"), "photo.png");
  request.mask = {.image = saved({50, 30, 1, lower_half.data(), lower_half.size(), "mask.png"}, "mask.png"),
                  .blur = 1.5,
                  .padding = 0,
                  .invert = true,
                  .only_masked = true};
  const Image drawn = small().generate(request);
  EXPECT_EQ(drawn.channels(), 4);
  expect_same(drawn, {"-i", "photo.png", "--mask", "mask.png", "--mask-blur", "1.5", "--mask-padding", "0",
                      "--invert-mask", "--only-masked"});
}

TEST_F(SameAsTheCommandLine, WithOptionsForTheModel) {
  const Model other({.model = model(),
                     .vae = model("small-sd1", "folder"),
                     .prediction = "V",
                     .preset = "lightning",
                     .device = "CPU",
                     .threads = 1,
                     .max_memory = uint64_t{1} << 30,
                     .zero_terminal_snr = true});
  EXPECT_STREQ(other.info().sampler, "euler");
  EXPECT_EQ(other.info().steps, 4);
  expect_same(other.generate(fox()), {"--vae", model("small-sd1", "folder"), "--prediction", "v", "--preset",
                                      "lightning", "--zero-terminal-snr"});
}

using Images = Programmer;

TEST_F(Images, KeepTheirTextInEveryFormat) {
  const Image drawn = small().generate(fox());
  for (const std::string format : {"png", "JPEG", "jpg", "webp"}) {
    const std::vector<uint8_t> file = drawn.encode(format, 100);
    drawn.save(here / ("fox." + format), 100);
    EXPECT_TRUE(here.read("fox." + format) == std::string(file.begin(), file.end())) << format;
    EXPECT_EQ(Image::decode(file.data(), file.size()).parameters(), drawn.parameters()) << format;
    EXPECT_THAT(failure_of([&] { Image::decode(file.data(), 40, "cut"); }), StartsWith("2: cut ")) << format;
  }
  EXPECT_THAT(failure_of([&] { drawn.encode("gif"); }), HasSubstr("2: the format 'gif'"));
  EXPECT_THAT(failure_of([&] { drawn.encode("jpeg", 101); }), HasSubstr("2: --quality 101"));
  EXPECT_THAT(failure_of([&] { drawn.save(here / "fox.gif"); }), HasSubstr("does not end in .png"));
  EXPECT_THAT(failure_of([&] { drawn.save(here.path()); }), HasSubstr("is a folder"));
  EXPECT_THAT(failure_of([&] { drawn.save("/dev/full"); }), StartsWith("1: "));
  EXPECT_EQ(here.files().size(), 4);
}

TEST_F(Images, TakeTheColourProfileOfWhatTheyAreDrawnOver) {
  Request request = fox();
  request.width = request.height = 16;
  request.init_image = Image::read(SFUMATO_TEST_DIR "/oracle/image_files/profile.jpg");
  ASSERT_FALSE(request.init_image->colour_profile().empty());
  EXPECT_EQ(small().generate(request).colour_profile(), request.init_image->colour_profile());
}

TEST_F(Images, AreBlackAndSaySoIfTheSafetyCheckerObjects) {
  seeded::write_folder("small-sd1", here / "model");
  seeded::write_folder("small-safety-checker-strict", here / "model");
  const Model strict((here / "model").string());
  EXPECT_EQ(strict.info().has_safety_checker, 1);
  const Image drawn = strict.generate(fox());
  EXPECT_TRUE(drawn.flagged());
  EXPECT_EQ(*std::max_element(drawn.pixels(), drawn.pixels() + drawn.size()), 0);
  EXPECT_FALSE(Model({.model = here / "model", .safety_checker = false}).generate(fox()).flagged());
}

using Calls = Programmer;

TEST_F(Calls, ReportProgressMessagesAndPreviewsOnTheirOwnThread) {
  Request request = fox();
  request.strength = 0.5;
  request.preview_interval = 1;
  std::set<std::thread::id> threads;
  Words phases;
  Words warnings;
  std::vector<Image> previews;
  std::vector<int64_t> steps;
  const auto note_thread = [&] { threads.insert(std::this_thread::get_id()); };
  const Image drawn = small().generate(request, {.progress =
                                                     [&](const Progress& progress) {
                                                       note_thread();
                                                       if (phases.empty() || phases.back() != progress.phase)
                                                         phases.emplace_back(progress.phase);
                                                     },
                                                 .message =
                                                     [&](sfumato_message_kind kind, std::string_view text) {
                                                       if (kind == SFUMATO_WARNING) warnings.emplace_back(text);
                                                     },
                                                 .preview =
                                                     [&](const Image& image, int64_t, int64_t step) {
                                                       previews.push_back(image);
                                                       steps.push_back(step);
                                                     },
                                                 .cancelled = [&] { return note_thread(), false; }});
  EXPECT_THAT(threads, ElementsAre(std::this_thread::get_id()));
  EXPECT_THAT(phases, testing::IsSupersetOf({"text", "sample", "decode"}));
  EXPECT_THAT(warnings, ElementsAre("--strength has no effect without --init-image."));
  ASSERT_THAT(steps, testing::Contains(1));
  EXPECT_EQ(previews.front().width(), 64 / small().info().latent_factor);
  EXPECT_TRUE(png_of(drawn) == fox_png());
}

TEST_F(Calls, CanBeCancelledAfterAnyReport) {
  const std::string& expected = fox_png();
  int reports = 0;
  small().generate(fox(), {.progress = [&](const Progress&) { ++reports; }});
  for (const int last : {0, 1, reports / 2, reports}) {
    int heard = 0;
    const Callbacks callbacks{.progress = [&](const Progress&) { ++heard; },
                              .cancelled = [&] { return heard >= last; }};
    EXPECT_THAT(failure_of([&] { small().generate(fox(), callbacks); }), StartsWith("130: ")) << last;
    EXPECT_EQ(heard, last);
  }
  EXPECT_TRUE(png_of(small().generate(fox())) == expected);
}

TEST_F(Calls, ThrowWhatACallbackThrew) {
  // Were it to enter the library, it would come out as an Error.
  struct Mine {};
  int thrown = 0;
  const auto thrower = [&](const auto&...) -> bool {
    ++thrown;
    throw Mine{};
  };
  Request request = fox();
  request.strength = 0.5;
  request.preview_interval = 1;
  for (const Callbacks& callbacks : {Callbacks{.progress = thrower}, Callbacks{.message = thrower},
                                     Callbacks{.preview = thrower}, Callbacks{.cancelled = thrower}}) {
    EXPECT_THROW(small().generate(request, callbacks), Mine);
    // So the library saw a cancellation, and no exception.
    EXPECT_STREQ(sfumato_last_error(), "Interrupted.");
  }
  EXPECT_THROW(Model({.model = model()}, {.cancelled = thrower}), Mine);
  EXPECT_EQ(thrown, 5);
  EXPECT_TRUE(png_of(small().generate(fox())) == fox_png());
}

TEST_F(Calls, FromManyThreadsEachGetTheirOwnPictureAndTheirOwnError) {
  const std::vector<Image> expected = small().generate_many(fox(), 4);
  const Model other(ModelOptions{.model = model(), .threads = 1});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; ++index) {
    threads.emplace_back([&, index] {
      EXPECT_STREQ(sfumato_last_error(), "");
      const Model& used = index == 0 ? other : small();
      Request request = fox();
      request.steps = 2000 + index;
      EXPECT_THROW(used.generate(request), v1::Error);
      request.steps = 2;
      request.seed += index;
      EXPECT_TRUE(png_of(used.generate(request)) == png_of(expected[index]));
      EXPECT_THAT(sfumato_last_error(), HasSubstr(std::to_string(2000 + index)));
    });
  }
}

TEST_F(Calls, ThatWaitTheirTurnCanBeCancelledAndThoseThatWouldWaitForEverFail) {
  std::string waiting;
  std::string nested;
  const auto meanwhile = [&](const Progress&) {
    if (!nested.empty()) return;
    nested = failure_of([] { small().generate(fox()); });
    waiting = std::async(std::launch::async, [] {
                return failure_of([] { small().generate(fox(), {.cancelled = [] { return true; }}); });
              }).get();
  };
  EXPECT_TRUE(png_of(small().generate(fox(), {.progress = meanwhile})) == fox_png());
  EXPECT_THAT(nested, StartsWith("2: a callback cannot draw"));
  EXPECT_THAT(waiting, StartsWith("130: "));
}

TEST_F(Calls, AfterAForkFailRatherThanHang) {
  sfumato_model* const inherited = small().get();
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused = failure_of([] { small().generate(fox()); }).starts_with("2: this model was opened before");
    sfumato_model_free(inherited);
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace sfumato::test
