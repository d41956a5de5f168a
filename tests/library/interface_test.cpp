#include <fmt/core.h>

#include <cmath>
#include <cstddef>

#include "library/programmer.h"
#include "seeded_lora.h"

// The promises of the C interface, and of an installed tree.
namespace sfumato::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// Where each struct ended in the first release. A field that is put anywhere but after these would move them.
static_assert(sizeof(sfumato_number) == 16 && sizeof(sfumato_bytes) == 16 && sizeof(sfumato_devices) == 16);
static_assert(offsetof(sfumato_image_info, flags) == 72);
static_assert(offsetof(sfumato_progress, passes) == 64);
static_assert(offsetof(sfumato_callbacks, cancelled) == 40);
static_assert(offsetof(sfumato_device, problem) == 40);
static_assert(offsetof(sfumato_model_options, flags) == 128);
static_assert(offsetof(sfumato_model_info, has_safety_checker) == 104);
static_assert(offsetof(sfumato_lora, name) == 48);
static_assert(offsetof(sfumato_mask, flags) == 40);
static_assert(offsetof(sfumato_control, flags) == 96);
static_assert(offsetof(sfumato_hires, strength) == 56);
static_assert(offsetof(sfumato_refiner, strength) == 32);
static_assert(offsetof(sfumato_request, flags) == 280);

/// A struct as a later release has it.
template <typename Struct>
struct Longer {
  Struct known;
  int64_t added = 0;
};

class CInterface : public Programmer {
 protected:
  static sfumato_request c_fox() {
    return {.struct_size = sizeof(sfumato_request), .prompt = "a fox", .seed = 1, .steps = 2};
  }

  static std::string outcome(sfumato_status status) {
    return status == SFUMATO_OK ? "ok" : std::to_string(status) + ": " + sfumato_last_error();
  }

  /// The PNG file, or else the failure.
  static std::string draw(const void* request, const sfumato_callbacks* callbacks = nullptr) {
    auto* image = reinterpret_cast<sfumato_image*>(&request);
    const sfumato_status status =
        sfumato_generate(small().get(), static_cast<const sfumato_request*>(request), callbacks, &image, 1);
    if (status == SFUMATO_OK) return png_of(Image::adopt(image));
    EXPECT_EQ(image, nullptr);
    return outcome(status);
  }

  template <typename Change>
  static std::string draw_with(const Change& change) {
    sfumato_request request = c_fox();
    change(request);
    return draw(&request);
  }
};

TEST_F(CInterface, TakesTheShorterStructsOfAnEarlierRelease) {
  sfumato_request request = c_fox();
  request.struct_size = offsetof(sfumato_request, clip_skip);
  // What lies beyond is not the library's to read.
  std::fill(reinterpret_cast<char*>(&request.clip_skip), reinterpret_cast<char*>(&request + 1), 0x55);
  const sfumato_callbacks callbacks{.struct_size = offsetof(sfumato_callbacks, cancelled),
                                    .cancelled = [](void*) { return 1; }};
  EXPECT_TRUE(draw(&request, &callbacks) == fox_png());
}

TEST_F(CInterface, TakesTheLongerStructsOfALaterReleaseUnlessWhatIsNewIsUsed) {
  Longer<sfumato_request> request{c_fox()};
  request.known.struct_size = sizeof request;
  EXPECT_TRUE(draw(&request) == fox_png());
  request.added = 1;
  EXPECT_THAT(draw(&request), AllOf(StartsWith("2: `request` sets a field"), HasSubstr(sfumato_version())));
  EXPECT_THAT(draw_with([](auto& r) { r.flags = 2; }), StartsWith("2: `request` sets a flag"));
}

TEST_F(CInterface, StepsThroughAnArrayByTheCallersSize) {
  const std::string ink = here / "ink.safetensors";
  const std::string wash = here / "wash.safetensors";
  seeded::write(seeded::lora("small-sd1", "kohya"), ink);
  seeded::write(seeded::lora("small-sd1", "older"), wash);
  Request request = fox();
  request.loras = {{ink}, {wash}};
  const std::string expected = png_of(small().generate(request));
  ASSERT_FALSE(expected == fox_png());

  struct Shorter {
    size_t struct_size;
    const char* path;
  };
  const Shorter shorter[] = {{sizeof(Shorter), ink.c_str()}, {sizeof(Shorter), wash.c_str()}};
  const Longer<sfumato_lora> longer[] = {{{sizeof longer[0], ink.c_str()}}, {{sizeof longer[0], wash.c_str()}}};
  for (const void* loras : std::initializer_list<const void*>{shorter, longer}) {
    EXPECT_TRUE(draw_with([&](auto& r) { r.loras = static_cast<const sfumato_lora*>(loras), r.lora_count = 2; }) ==
                expected);
  }
}

TEST_F(CInterface, RefusesAStructWhoseSizeWasNotSet) {
  for (const size_t size : {size_t{0}, sizeof(void*), size_t{100}, size_t{1} << 40}) {
    EXPECT_THAT(draw_with([&](auto& r) { r.struct_size = size; }), StartsWith("2: `request` has a struct_size of"));
  }
}

TEST_F(CInterface, RefusesNullWhereSomethingIsNeeded) {
  const sfumato_request request = c_fox();
  const sfumato_model_options options{.struct_size = sizeof options};
  const uint8_t pixel = 0;
  const Image dot(1, 1, 1, &pixel, 1);
  sfumato_model* model = nullptr;
  sfumato_image* image = nullptr;
  sfumato_bytes* bytes = nullptr;
  const auto expect_null = [](const std::string& name, const std::string& found) {
    EXPECT_EQ(found, "2: `" + name + "` is null. It is needed.");
  };
  expect_null("options", outcome(sfumato_model_open(nullptr, nullptr, &model)));
  expect_null("model", outcome(sfumato_model_open(&options, nullptr, nullptr)));
  expect_null("model", outcome(sfumato_generate(nullptr, &request, nullptr, &image, 1)));
  expect_null("images", outcome(sfumato_generate(small().get(), &request, nullptr, nullptr, 1)));
  expect_null("request", draw(nullptr));
  expect_null("loras", draw_with([](auto& r) { r.lora_count = 1; }));
  expect_null("embeddings", draw_with([](auto& r) { r.embedding_count = 1; }));
  expect_null("controls", draw_with([](auto& r) { r.control_count = 1; }));
  const sfumato_mask mask{.struct_size = sizeof mask};
  expect_null("mask.image", draw_with([&](auto& r) { r.mask = &mask; }));
  const sfumato_refiner refiner{.struct_size = sizeof refiner};
  expect_null("refiner.path", draw_with([&](auto& r) { r.refiner = &refiner; }));
  expect_null("pixels", outcome(sfumato_image_create(1, 1, 1, nullptr, 1, nullptr, &image)));
  expect_null("image", outcome(sfumato_image_create(1, 1, 1, &pixel, 1, nullptr, nullptr)));
  expect_null("path", outcome(sfumato_image_read(nullptr, &image)));
  expect_null("data", outcome(sfumato_image_decode(nullptr, 0, nullptr, &image)));
  expect_null("image", outcome(sfumato_image_encode(nullptr, nullptr, 0, &bytes)));
  expect_null("file", outcome(sfumato_image_encode(dot.get(), nullptr, 0, nullptr)));
  expect_null("image", outcome(sfumato_image_save(nullptr, (here / "x.png").c_str(), 0)));
  expect_null("path", outcome(sfumato_image_save(dot.get(), nullptr, 0)));
  expect_null("devices", outcome(sfumato_devices_list(nullptr)));
  expect_null("seed", outcome(sfumato_random_seed(nullptr)));
  EXPECT_THAT(outcome(sfumato_model_open(&options, nullptr, &model)), StartsWith("2: `model` is needed"));

  EXPECT_EQ(sfumato_image_describe(nullptr), nullptr);
  EXPECT_EQ(sfumato_model_describe(nullptr), nullptr);
  sfumato_image_free(nullptr);
  sfumato_bytes_free(nullptr);
  sfumato_devices_free(nullptr);
  sfumato_model_free(nullptr);
}

TEST_F(CInterface, RefusesTextThatIsNotUtf8ButTakesAnyPath) {
  EXPECT_THAT(draw_with([](auto& r) { r.prompt = "caf\xe9"; }), StartsWith("2: `prompt` is not valid UTF-8"));
  EXPECT_THAT(draw_with([](auto& r) { r.negative_prompt = "\xed\xa0\x80"; }),
              StartsWith("2: `negative_prompt` is not"));
  EXPECT_THAT(draw_with([](auto& r) { r.sampler = "\xff"; }), StartsWith("2: `sampler` is not valid UTF-8"));
  EXPECT_THAT(failure_of([] { small().generate({.prompt = std::string("a\0b", 3)}); }), HasSubstr("zero byte"));

  const std::string path = here / "caf\xe9.png";
  EXPECT_THAT(failure_of([&] { Image::read(path); }), HasSubstr("caf\uFFFD.png"));
  small().generate(fox()).save(path);
  EXPECT_TRUE(png_of(Image::read(path)) == fox_png());
}

TEST_F(CInterface, RefusesNumbersAndNamesThatMakeNoSense) {
  EXPECT_THAT(draw_with([](auto& r) { r.width = -8; }), StartsWith("2: --width -8 is out of range"));
  EXPECT_THAT(draw_with([](auto& r) { r.cfg_scale.value = NAN; }), StartsWith("2: `cfg_scale` is nan"));
  EXPECT_THAT(draw_with([](auto& r) { r.sampler = "best"; }), HasSubstr("Choose from euler"));
  for (const size_t count : {size_t{0}, size_t{SFUMATO_MAX_COUNT + 1}, SIZE_MAX}) {
    EXPECT_THAT(failure_of([&] { small().generate_many(fox(), count); }), StartsWith("2: --count"));
  }
  const uint8_t pixels[8]{};
  EXPECT_THAT(failure_of([&] { Image(2, 2, 2, pixels, 8); }), HasSubstr("cannot have 2 channels"));
  EXPECT_THAT(failure_of([&] { Image(1, 2, 3, pixels, 8); }), HasSubstr("take 6 bytes, not 8"));
  EXPECT_THAT(failure_of([&] { Image(INT64_MAX, INT64_MAX, 1, pixels, 1); }), HasSubstr("Give sides from 1"));
  EXPECT_THAT(failure_of([] { Model({.model = model(), .precision = "f8"}); }), StartsWith("2: --precision 'f8'"));
  EXPECT_THAT(failure_of([&] { Model((here / "absent").string()); }), HasSubstr("absent does not exist"));
}

TEST_F(CInterface, TellsZeroFromTheDefault) {
  EXPECT_TRUE(draw_with([](auto& r) { r.cfg_scale = {0, 0}; }) == fox_png());
  EXPECT_THAT(draw_with([](auto& r) { r.cfg_scale = {0, 1}; }), HasSubstr("CFG scale: 0,"));
  EXPECT_THAT(draw_with([](auto& r) { r.cfg_scale.value = 2.5; }), HasSubstr("CFG scale: 2.5,"));
}

TEST_F(CInterface, SaysWhatThereIs) {
  EXPECT_THAT(succeed({"--version"}).out, HasSubstr(sfumato_version()));
  EXPECT_THAT(samplers(), testing::IsSupersetOf({"euler", "dpm++2m", "tcd"}));
  EXPECT_THAT(schedules(), testing::IsSupersetOf({"leading", "karras", "lcm"}));
  const sfumato_model_info& info = small().info();
  EXPECT_EQ(info.path, model());
  EXPECT_EQ(info.usual_clip_skip, 1);
  EXPECT_EQ(fmt::format("{} {}x{} {} {} {} {}", info.family, info.width, info.height, info.steps, info.cfg_scale,
                        info.sampler, info.schedule),
            "sd1 64x64 20 7 dpm++2m karras");

  const std::string listed = succeed({"devices"}).out;
  const std::vector<v1::Device> all = v1::devices();
  for (const v1::Device& device : all)
    EXPECT_THAT(listed, AllOf(HasSubstr(device.name), HasSubstr(device.description)));
  const auto cpu = std::ranges::find(all, "cpu", &v1::Device::kind);
  ASSERT_NE(cpu, all.end());
  EXPECT_EQ(cpu->problem, "");
  EXPECT_GT(cpu->memory, 0);
}

/// Someone who has run `cmake --install`, and then moved the result.
class InstalledLibrary : public User {
 protected:
  static std::string prefix() { return shared() / "moved"; }
  static std::string libraries() { return prefix() + "/" SFUMATO_LIBDIR; }

  static void SetUpTestSuite() {
    if (std::filesystem::exists(prefix())) return;
    for (const char* component : {"program", "library"}) {
      const Outcome outcome =
          run({.arguments = {SFUMATO_CMAKE, "--install", SFUMATO_BUILD_DIR, "--prefix", "/", "--component", component},
               .environment = {{"DESTDIR", shared() / "staged"}}});
      ASSERT_EQ(outcome.status, 0) << outcome.err;
    }
    std::filesystem::rename(shared() / "staged", prefix());
  }

  Outcome shell(const std::string& script) const {
    Command line = command({});
    line.arguments = {"sh", "-ec", script};
    line.environment.insert({{"PREFIX", prefix()},
                             {"LIB", libraries()},
                             {"EXAMPLES", prefix() + "/share/doc/sfumato/examples"},
                             {"PKG_CONFIG_PATH", libraries() + "/pkgconfig"},
                             {"CMAKE", SFUMATO_CMAKE},
                             {"CMAKE_GENERATOR", "Ninja"},
                             {"CC", SFUMATO_CC},
                             {"CXX", SFUMATO_CXX},
                             {"CFLAGS", SFUMATO_FLAGS " -Wall -Wextra -Wpadded -pedantic -Werror -std=c99"},
                             {"CXXFLAGS", SFUMATO_FLAGS " -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror"}});
    Outcome outcome = run(line);
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    return outcome;
  }

  void expect_star(const std::string& name) const {
    succeed(generate("demo") + Words{"-p", "a yellow star", "--steps", "8"});
    EXPECT_TRUE(here.read(name) == here.read("out.png"));
  }
};

TEST_F(InstalledLibrary, ExportsItsInterfaceAndNothingElse) {
  const std::string exported = shell(SFUMATO_READELF R"( --dyn-syms -W "$LIB/libsfumato.so" |
            awk '/^ *[0-9]+:/ && $5 != "LOCAL" && $7 != "UND" && $8 !~ /^SFUMATO_/ { print $8 }' | LC_ALL=C sort | tee exported)")
                                   .out;
  EXPECT_EQ(exported, shell("cat '" SFUMATO_TEST_DIR "/library/exports.txt'").out);
  EXPECT_EQ(
      shell("cut -d@ -f1 exported").out,
      shell(R"(grep -o 'sfumato_[a-z_]*(' "$PREFIX/include/sfumato/sfumato.h" | tr -d '(' | LC_ALL=C sort -u)").out);
  EXPECT_THAT(shell(SFUMATO_READELF R"( -d "$LIB/libsfumato.so")").out,
              AllOf(HasSubstr("soname: [libsfumato.so.1]"), testing::Not(HasSubstr("protobuf"))));
}

TEST_F(InstalledLibrary, BuildsTheCExampleWithPkgConfig) {
  // -Wpadded holds the structs to having no gaps, in which a later field would find an earlier caller's rubbish.
  const Outcome outcome = shell(R"($CC $CFLAGS "$EXAMPLES/c/draw.c" -o draw $(pkg-config --cflags --libs sfumato)
      ln -s "$LIB" elsewhere
      LD_LIBRARY_PATH=elsewhere ./draw demo 'a yellow star' star.png
      LD_LIBRARY_PATH=$LIB ./draw absent 'a star' none.png || echo "status $?")");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("step 8 of 8"), HasSubstr("error: absent does not exist")));
  EXPECT_EQ(outcome.out, "status 2\n");
  expect_star("star.png");
}

TEST_F(InstalledLibrary, BuildsBothExamplesWithCMake) {
  const Outcome outcome = shell(R"(for example in c cpp; do
        "$CMAKE" -S "$EXAMPLES/$example" -B $example -DCMAKE_PREFIX_PATH="$PREFIX" && "$CMAKE" --build $example || exit
      done
      cpp/redraw demo 'a yellow star' 'a red star')");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("a red star\nSteps: 8"), HasSubstr("Denoising strength: 0.8")));
  expect_star("first.png");
}

TEST_F(InstalledLibrary, FindsTheDemoModelFromAFolderForOneArchitectureAndSaysIfItIsGone) {
  const Outcome outcome = shell(R"($CC $CFLAGS "$EXAMPLES/c/draw.c" -o draw $(pkg-config --cflags --libs sfumato)
      mkdir -p usr/lib/x86_64-linux-gnu
      cp "$LIB/libsfumato.so.1" usr/lib/x86_64-linux-gnu
      export LD_LIBRARY_PATH=$PWD/usr/lib/x86_64-linux-gnu
      ./draw demo 'a star' none.png || echo "status $?")");
  EXPECT_EQ(outcome.out, "status 1\n");
  EXPECT_THAT(outcome.err, HasSubstr("is not at " + (canonical(here.path()) / "usr/share/sfumato/demo").string()));
}

}  // namespace
}  // namespace sfumato::test
