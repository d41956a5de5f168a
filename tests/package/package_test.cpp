#include "package/package.h"

#include <fmt/core.h>

#include "api/host_files.h"
#include "cli/user.h"
#include "formats/settings.h"
#include "image/png.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/processor.h"
#include "package/checksum.h"
#include "seeded_lora.h"
#include "support/psnr.h"

namespace sfumato::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int kEnvironment = 1;
constexpr int kInput = 2;
const fs::path kStored = fs::path(SFUMATO_TEST_DIR) / "package" / "stored";
const api::HostFiles kFiles;

/// What the stored package's picture was drawn with.
const Words kFox = {"generate", "-p", "a red fox", "-W", "40", "-H",     "24",
                    "--steps",  "3",  "--seed",    "42", "-o", "out.png"};

class Packages : public User {
 protected:
  formats::Settings ask(const Command& asking) const {
    Command with_json = asking;
    with_json.arguments.emplace_back("--json");
    const Outcome outcome = run(with_json);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return formats::read_json_settings(*os::open_file(elsewhere.write("answer.json", outcome.out)));
  }

  /// For the runner in `package`, with a cache that holds no kernel.
  Command runner(const fs::path& package, const Words& words) const {
    Command result = command(words);
    result.arguments[0] = here / package / "sfumato-run";
    result.environment["SFUMATO_CACHE"] = elsewhere / "cache";
    return result;
  }

  std::vector<uint8_t> pixels(const char* name = "out.png") const {
    return image::read_png(*os::open_file(here / name), image::Pixels::Read).rgb;
  }
  double nearness_to_fox(const char* name = "format-1.rgb") const {
    const std::string fox = here.read(kStored / name);
    return psnr(pixels(), {fox.begin(), fox.end()});
  }

  /// Builds the stored package's tiny model again.
  void build_tiny(const std::string& target = "cpu") const {
    succeed({"build", "-m", kStored / "format-1", "--target", target, "-o", "tiny"});
  }
  void edit_manifest(const std::function<void(package::Manifest&)>& edit) const {
    package::Manifest manifest = package::Package(kFiles, here / "tiny").manifest();
    edit(manifest);
    here.write("tiny/sfumato-package.json", write_manifest(manifest));
  }

  void refused(const Command& given, int status, const std::string& message) const {
    const Outcome outcome = run(given);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_FALSE(exists(here / "out.png"));
  }
};

TEST_F(Packages, FromEveryFormatStillOpen) {
  const formats::Settings found = ask(command({"inspect", kStored / "format-1"}));
  EXPECT_THAT(found, testing::IsSupersetOf(formats::Settings{{"kind", "package"},
                                                             {"version", "1"},
                                                             {"model_name", "tiny"},
                                                             {"target", "cpu:x86-64"},
                                                             {"weights", "f16"},
                                                             {"kernels", "57"},
                                                             {"family", "sd1"},
                                                             {"prediction", "v"},
                                                             {"facts.scheduler.value", "DDIMScheduler"}}));
  build_tiny();
  succeed(kFox + Words{"-m", "tiny"});
  EXPECT_GE(nearness_to_fox(), 50);
  if (os::x86_level() == 0) GTEST_SKIP() << "the stored package's own kernels are for x86-64";
  succeed(kFox + Words{"-m", kStored / "format-1"});
  EXPECT_GE(nearness_to_fox(), 50);
}

TEST_F(Packages, OfFormat2HoldAnEncoderAndHowTheModelIsSampled) {
  const std::string stored = kStored / "format-2";
  EXPECT_THAT(ask(command({"inspect", stored})),
              testing::IsSupersetOf(formats::Settings{{"version", "2"}, {"prediction", "v"}, {"preset", "lcm"}}));
  build_tiny();
  succeed(kFox + Words{"-m", "tiny", "-o", "fox.png"});
  const Words redraw = kFox + Words{"--init-image", "fox.png", "--steps", "4", "--cfg-scale", "2.5"};
  refused(runner("tiny", redraw), kInput, "tiny has no VAE encoder, which drawing over a picture needs");

  succeed({"build", "-m", stored, "-o", "again"});
  EXPECT_EQ(ask(runner("again", redraw))["kernels_compiled"], "0");
  EXPECT_GE(nearness_to_fox("format-2.rgb"), 50);
  if (os::x86_level() == 0) GTEST_SKIP() << "the stored package's own kernels are for x86-64";
  succeed(redraw + Words{"-m", stored});
  EXPECT_GE(nearness_to_fox("format-2.rgb"), 50);
}

TEST_F(Packages, OfFormat3HoldQuantisedBlocks) {
  const std::string stored = kStored / "format-3";
  EXPECT_THAT(ask(command({"inspect", stored})),
              testing::IsSupersetOf(formats::Settings{{"version", "3"}, {"weights", "q4"}}));
  succeed({"build", "-m", stored, "-o", "again"});
  succeed(kFox + Words{"-m", "again"});
  EXPECT_GE(nearness_to_fox(), 50);
  if (os::x86_level() == 0) GTEST_SKIP() << "the stored package's own kernels are for x86-64";
  succeed(kFox + Words{"-m", stored});
  EXPECT_GE(nearness_to_fox(), 50);
}

TEST_F(Packages, OfTheDemoModelHaveMostOfItsUNetInBlocks) {
  succeed({"build", "-m", "demo", "--weights", "q8", "-o", "small"});
  const checkpoint::Checkpoint demo = package::Package(kFiles, here / "small").model();
  double all = 0;
  double in_blocks = 0;
  for (const std::string& name : demo.tensors->names()) {
    if (!name.starts_with("unet.")) continue;
    const TensorInfo& info = demo.tensors->info(name);
    all += element_count(info.dims);
    in_blocks += info.blocks ? element_count(info.dims) : 0;
  }
  EXPECT_GE(in_blocks / all, 0.99);
}

TEST_F(Packages, DrawAnyRequestAsTheModelDoesWithoutCompiling) {
  for (const char* name : {"small-sd2-v", "small-sdxl"}) {
    succeed({"build", "-m", model(name), "-o", name});
    const std::string lora = elsewhere / "lora.safetensors";
    seeded::write(seeded::lora(name, "locon-original"), lora);
    for (const Words& flags : {Words{"-W", "1", "-H", "1"},
                               {"-W", "8", "-H", "41", "--cfg-scale", "1", "--clip-skip", "3"},
                               {"-W", "8", "-H", "8", "--lora", lora},
                               {"-W", "75", "-H", "8", "--count", "3", "--batch-size", "2", "--threads", "3"}}) {
      const char* last = std::ranges::count(flags, "--count") > 0 ? "out-3.png" : "out.png";
      succeed(generate(model(name)) + flags);
      const std::vector<uint8_t> expected = pixels(last);
      fs::remove(here / last);
      EXPECT_EQ(ask(runner(name, generate(name) + flags))["kernels_compiled"], "0");
      EXPECT_TRUE(pixels(last) == expected) << name << testing::PrintToString(flags);
    }
  }
  cache = elsewhere / "empty";
  EXPECT_EQ(ask(command(generate("small-sdxl")))["kernels_compiled"], "0");

  // Another checkpoint, stored in another type.
  const std::string other = elsewhere / "other.safetensors";
  seeded::write_single_file("small-sdxl", other, {.seed = 1, .dtype = DType::F32});
  ask(runner("small-sdxl", generate(other)));
  const std::vector<uint8_t> by_runner = pixels();
  cache = shared() / "cache";
  succeed(generate(other) + Words{"--weights", "f16"});
  EXPECT_TRUE(pixels() == by_runner);
  fs::remove(here / "out.png");
  refused(command(generate(other) + Words{"--package", "small-sd2-v"}), kInput, "has a UNet of another architecture");
}

TEST_F(Packages, DrawOverPicturesWithoutCompilingAndNameTheNetworksThatTheyLack) {
  succeed({"build", "-m", model(), "-o", "built"});
  succeed(generate() + Words{"-W", "24", "-H", "16"});
  fs::rename(here / "out.png", here / "photo.png");
  const Words over_photo{"--init-image", "photo.png", "--strength", "1"};
  for (const Words& flags : {over_photo + Words{"--mask", "photo.png", "--guidance-rescale", "0.5"},
                             over_photo + Words{"--upscaler", "lanczos", "-n", "fog BREAK rain"}}) {
    succeed(generate() + flags);
    const std::vector<uint8_t> expected = pixels();
    fs::remove(here / "out.png");
    EXPECT_EQ(ask(runner("built", generate("built") + flags))["kernels_compiled"], "0");
    EXPECT_TRUE(pixels() == expected) << testing::PrintToString(flags);
    fs::remove(here / "out.png");
  }

  const Words steered =
      generate("built") + Words{"--controlnet", model("small-sd1-controlnet"), "--control-image", "photo.png"};
  refused(runner("built", steered), kInput,
          "built is a package, which has no kernels for --controlnet, and this program has no compiler: leave out "
          "--controlnet, or draw with `sfumato`.");
  EXPECT_THAT(succeed(steered).err, HasSubstr("no kernels for --controlnet, so what it lacks is compiled"));
}

TEST_F(Packages, KeepAFoldersSafetyCheckerAndTinyVae) {
  const fs::path folder = elsewhere / "guarded";
  seeded::write_folder("small-sd1", folder);
  seeded::write_folder("small-taesd", folder / "vae");
  seeded::write_folder("small-safety-checker-strict", folder);
  succeed({"build", "-m", folder, "-o", "guarded"});
  EXPECT_EQ(ask(runner("guarded", generate("guarded")))["flagged.0"], "1");
  EXPECT_FALSE(exists(here / "out.png"));

  succeed({"build", "-m", folder, "-o", "open", "--no-safety-checker"});
  refused(runner("open", generate(folder)), kInput, "was built without one");
  ask(runner("guarded", generate("guarded") + Words{"--no-safety-checker"}));
  EXPECT_TRUE(exists(here / "out.png"));
}

TEST_F(Packages, TheRunnerStandsAlone) {
  build_tiny();
  EXPECT_THAT(here.files(), ElementsAre("tiny/kernels.safetensors", "tiny/runner-licenses.txt",
                                        "tiny/sfumato-package.json", "tiny/sfumato-run", "tiny/weights.safetensors"));
  fs::rename(here / "tiny", here / "moved");
  ask(runner("moved", kFox));
  EXPECT_GE(nearness_to_fox(), 50);
  EXPECT_GT(std::stod(ask(runner("moved", {"bench", "--profile"}))["profile.peak_gflops"]), 0);
  EXPECT_EQ(ask(runner("moved", {"verify", "-W", "16"}))["passed"], "true");
  EXPECT_THAT(run(runner("moved", {"--help"})).out, AllOf(HasSubstr("sfumato-run"), Not(HasSubstr("  build"))));

  const std::string libraries = run({.arguments = {"ldd", here / "moved/sfumato-run"}}).out;
  EXPECT_THAT(libraries, AllOf(HasSubstr("libc.so"), Not(testing::ContainsRegex("LLVM|glslang|SPIRV|nvrtc|curl"))));
  const std::string program = here.read("moved/sfumato-run");
  for (const char* compiler : {"nvrtcCompileProgram", "glslang_shader_parse"}) {
    EXPECT_EQ(program.find(compiler), std::string::npos) << compiler;
  }
}

TEST_F(Packages, KernelsThatAnotherReleaseLeftOutAreCompiled) {
  build_tiny();
  std::vector<formats::TensorToWrite> kept;
  const formats::Archive all = formats::read_safetensors(os::open_file(here / "tiny/kernels.safetensors"));
  for (int index = 0; const auto& entry : all.tensors) {
    if (++index % 2 == 0) continue;
    kept.push_back({entry.first, entry.second.info, [&entry](const formats::Sink& sink) {
                      std::vector<std::byte> bytes(formats::byte_count(entry.second.info));
                      entry.second.file->read(entry.second.offset, bytes);
                      sink(bytes);
                    }});
  }
  seeded::write({kept}, here / "tiny/half.safetensors");
  const auto half = os::open_file(here / "tiny/half.safetensors");
  SerialWorkers workers;
  edit_manifest([&](package::Manifest& manifest) {
    manifest.made_by = "0.0.1";
    manifest.kernel_file = {"half.safetensors", half->size(), package::checksum_of(*half, workers)};
  });
  refused(runner("tiny", kFox), kInput, "which Sfumato 0.0.1 built for format-1, lacks the kernel ");

  const Outcome outcome = succeed(kFox + Words{"-m", "tiny"});
  EXPECT_THAT(outcome.err, HasSubstr("so what it lacks is compiled"));
  EXPECT_GE(nearness_to_fox(), 50);

  // Binaries that are launched in another way are not used at all.
  edit_manifest([](package::Manifest& manifest) { --manifest.binary_version; });
  cache = elsewhere / "empty";
  EXPECT_EQ(ask(command(kFox + Words{"-m", "tiny"}))["kernels_cached"], "0");
}

TEST_F(Packages, ForAnotherMachineAreRefusedByName) {
  const std::string foreign = os::x86_level() > 0 ? "cpu:armv8-a" : "cpu:x86-64";
  build_tiny(foreign);
  EXPECT_FALSE(exists(here / "tiny/sfumato-run"));
  refused(command(kFox + Words{"-m", "tiny"}), kEnvironment, "lacks what tiny, a package for " + foreign + ", needs: ");

  build_tiny();
  edit_manifest([](package::Manifest& manifest) {
    manifest.target = {
        .name = "cpu:x86-64-v5", .instruction_set = "x86-64-v5", .level = 5, .vector_extension = "AVX10"};
  });
  refused(runner("tiny", kFox), kEnvironment, "a package for cpu:x86-64-v5");

  edit_manifest([](package::Manifest& manifest) { manifest.target = target::cuda_target(990); });
  refused(command(kFox + Words{"-m", "tiny", "--device", "auto"}), kEnvironment, "tiny, a package for cuda:sm_990");
  refused(command(kFox + Words{"-m", "tiny"}), kInput, "cannot run on --device cpu");
}

TEST_F(Packages, ThatAreDamagedOrNewerAreRefused) {
  build_tiny();
  const Command draw = command(kFox + Words{"-m", "tiny"});
  const auto with = [&](const std::string& name, const std::function<void(std::string&)>& damage, const char* message) {
    const std::string intact = here.read("tiny/" + name);
    std::string changed = intact;
    damage(changed);
    here.write("tiny/" + name, changed);
    refused(draw, kInput, message);
    here.write("tiny/" + name, intact);
  };
  const auto replacing = [](const std::string& from, const char* to) {
    return [=](std::string& text) { text.replace(text.find(from), from.size(), to); };
  };
  const auto flip = [](std::string& bytes) { bytes[bytes.size() - 99] ^= 1; };
  const auto cut = [](std::string& bytes) { bytes.resize(900); };
  const std::string manifest = "sfumato-package.json";

  // That the weights were once intact is remembered only for as long as they are unchanged.
  ask(draw);
  fs::remove(here / "out.png");
  with("weights.safetensors", flip, "tiny is damaged: weights.safetensors does not match its checksum");
  with("kernels.safetensors", flip, "tiny is damaged: kernels.safetensors does not match its checksum");
  with("weights.safetensors", cut, "weights.safetensors has 900 bytes, but should have ");
  with(manifest, cut, "sfumato-package.json is not valid JSON");
  with(manifest, [](std::string& text) { text = "[]"; }, "is damaged");
  with(manifest, replacing("\"width\": 8", "\"width\": 9"), "sfumato-package.json does not match its checksum");
  with(manifest, replacing("\"version\": 2", "\"version\": 4"), "in package format 4), and this one cannot read it");

  // As a text editor or Git on Windows would leave it.
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : here.read("tiny/" + manifest)) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  here.write("tiny/" + manifest, saved);
  fs::remove(here / "tiny/kernels.safetensors");
  refused(draw, kInput, "kernels.safetensors is missing");
  edit_manifest([](package::Manifest& edited) { edited.kernel_file.name = "../kernels.safetensors"; });
  refused(draw, kInput, "names a file outside it");
}

TEST_F(Packages, TakeOnlyTheFlagsThatSuitThem) {
  build_tiny();
  const Words draw = kFox + Words{"-m", "tiny"};
  refused(command(draw + Words{"--weights", "f32"}), kInput, "a package built with --weights f16");
  refused(command(draw + Words{"--precision", "f16"}), kInput, "a package built with --precision f32");
  refused(command(draw + Words{"--target", "vulkan"}), kInput, "a package built with --target cpu:");
  refused(command(draw + Words{"--vae", model()}), kInput, "--package tiny");
  refused(command(draw + Words{"--unet", model()}), kInput, "--unet cannot replace the UNet inside tiny");
  refused(command(draw + Words{"--package", "."}), kInput, ". is not a package");
  EXPECT_EQ(ask(command(draw + Words{"--target", "cpu", "--prediction", "eps"}))["prediction"], "eps");
}

TEST_F(Packages, AreWrittenWholeAndLoseNothing) {
  const Words build = {"build", "-m", kStored / "format-1", "-o", "tiny"};
  refused(command(build + Words{"--target", "cuda"}), kInput, "cuda:sm_75, ");
  refused(command(build + Words{"--precision", "f16"}), kInput, "--precision f16 is for GPUs");
  refused(command(build + Words{"-m", "absent"}), kInput, "absent does not exist");
  refused(command(build + Words{"-o", "absent/tiny"}), kInput, "cannot write absent/tiny");
  refused(command(build + Words{"-o", "."}), kInput, "the current folder");
  EXPECT_TRUE(fs::is_empty(here.path()));

  fs::create_directory(here / "tiny");
  succeed(build + Words{"-o", "tiny/"});
  const std::vector<std::string> files = here.files();
  const std::string manifest = here.read("tiny/sfumato-package.json");
  here.write("tiny/mine.png", "a picture");
  refused(command(build), kInput, "holds mine.png, which is no part of a package");
  refused(command(build + Words{"-o", "tiny/mine.png"}), kInput, "is a file");
  fs::remove(here / "tiny/mine.png");

  Command cold = command(build + Words{"--weights", "f32"});
  cold.environment["SFUMATO_CACHE"] = elsewhere / "empty";
  TempProcess process(cold);
  ASSERT_TRUE(process.wait_for_error_text("Compiling"));
  process.interrupt();
  EXPECT_EQ(process.wait().status, 130);
  EXPECT_EQ(here.files(), files);
  EXPECT_EQ(here.read("tiny/sfumato-package.json"), manifest);

  // A package can be its own source, and the same input gives the same bytes.
  const std::string weights = here.read("tiny/weights.safetensors");
  succeed(build + Words{"-m", "tiny"});
  EXPECT_EQ(here.files(), files);
  EXPECT_TRUE(here.read("tiny/weights.safetensors") == weights);
}

TEST_F(Packages, ForAGpuNeedNoneToBeBuiltAndNoCompilerToBeTested) {
  const formats::Settings devices = ask(command({"devices"}));
  if (std::ranges::none_of(devices, [](const auto& entry) {
        return entry.first.starts_with("devices.") && entry.second == "vulkan:0";
      })) {
    ASSERT_NE(os::environment_variable("CI"), "true");
    GTEST_SKIP() << "there is no Vulkan device";
  }
  Command build = command({"build", "-m", kStored / "format-1", "--target", "vulkan:f16", "-o", "tiny"});
  build.environment["VK_ICD_FILENAMES"] = elsewhere / "absent.json";
  EXPECT_EQ(ask(build)["precision"], "f16");

  const Outcome outcome = run(runner("tiny", kFox + Words{"--device", "vulkan"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("Testing "));
  EXPECT_GE(nearness_to_fox(), 35);
}

TEST(Manifest, HoldsWhatSetsAVariantApart) {
  package::Manifest manifest{.kernel_file = {"kernels"}};
  manifest.model.unet.takes_aesthetic_score = true;
  manifest.model.preset.value = checkpoint::Preset::Lightning;
  manifest.model.preset_steps = 8;
  const checkpoint::ModelSpec read = package::read_manifest(write_manifest(manifest), "").model;
  EXPECT_THAT(std::tuple(read.unet.takes_aesthetic_score, read.preset.value, read.preset_steps),
              testing::FieldsAre(true, checkpoint::Preset::Lightning, 8));

  // A package from before there were encoders still serves the checkpoints that it did.
  manifest.model.vae.down = {{128}};
  EXPECT_EQ(package::differing_component(read, manifest.model), std::nullopt);
}

TEST(Manifest, HoldsEveryFieldOfATarget) {
  package::Manifest manifest{.target = target::cuda_target(86), .kernel_file = {"kernels"}};
  // This stops compiling when a Target gains a field, which then needs its line in package/schema.h.
  const auto fields = [](const target::Target& target) {
    const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = target;
    return std::tuple(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t);
  };
  for (const target::Target& target : {target::cuda_target(86), target::presets()[2]}) {
    manifest.target = target;
    EXPECT_TRUE(fields(package::read_manifest(write_manifest(manifest), "").target) == fields(target)) << target.name;
  }
}

}  // namespace
}  // namespace sfumato::test
