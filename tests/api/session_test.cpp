#include "api/session.h"

#include <gmock/gmock.h>

#include <atomic>
#include <set>

#include "api/destination.h"
#include "api/host_files.h"
#include "api/verify.h"
#include "pipeline/generation.h"
#include "support/fails.h"
#include "support/pictures.h"
#include "support/temp_folder.h"

namespace sfumato::api {
namespace {

using test::Fails;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using Pictures = std::vector<std::vector<uint8_t>>;

Options small_model(const std::string& name = "small-sd1") {
  return {.model = test::seeded_model(name), .device = {.device = "cpu"}};
}

/// Euler a, so that noise is drawn at every step.
Request small_request() {
  return {.prompt = "a fox", .width = 40, .height = 24, .steps = 3, .sampler = pipeline::Sampler::EulerAncestral};
}

Pictures draw(Session& session, const Request& request = small_request()) {
  Pictures pictures;
  session.generate(request, [&](const Image& image, const Settings&) { pictures.push_back(image.rgb); });
  return pictures;
}

Pictures draw(const Options& options, const Request& request = small_request()) {
  Session session(options);
  return draw(session, request);
}

/// Notes each phase as it is entered.
Listener recording(std::vector<Phase>& phases) {
  return {.progress = [&](const Progress& progress) {
    if (phases.empty() || phases.back() != progress.phase) phases.push_back(progress.phase);
  }};
}

TEST(Session, ThreadsChangeNoBit) {
  Options options = small_model();
  options.device.threads = 1;
  const Pictures alone = draw(options);
  for (const int threads : {2, 5}) {
    options.device.threads = threads;
    EXPECT_EQ(draw(options), alone) << threads;
  }
}

TEST(Session, ImageIHasSeedPlusIWhateverTheBatch) {
  for (const char* model : {"small-sd1", "small-sdxl"}) {
    Session session(small_model(model));
    Request request = small_request();
    Pictures singly;
    for (const uint64_t seed : {5, 6, 7}) {
      request.seed = seed;
      singly.push_back(draw(session, request).at(0));
    }
    EXPECT_NE(singly[0], singly[1]);

    request.seed = 5;
    request.count = 3;
    for (const int64_t batch_size : {1, 2, 3}) {
      request.batch_size = batch_size;
      EXPECT_EQ(draw(session, request), singly) << model << " " << batch_size;
    }
  }
}

TEST(Session, ProbesAndLoadsOnceForManyRequests) {
  std::vector<Phase> phases;
  Session session(small_model("small-sd2-v"), recording(phases));
  const Pictures first = draw(session);
  EXPECT_THAT(phases,
              ElementsAre(Phase::Compile, Phase::Load, Phase::Probe, Phase::Text, Phase::Sample, Phase::Decode));

  phases.clear();
  EXPECT_EQ(draw(session, {.prompt = "an owl", .width = 17, .height = 9, .steps = 1}).at(0).size(), 17 * 9 * 3);
  EXPECT_THAT(phases, ElementsAre(Phase::Compile, Phase::Text, Phase::Sample, Phase::Decode));
  EXPECT_EQ(draw(session), first);
}

TEST(Session, SurvivesACancellationInAnyPhase) {
  const Pictures expected = draw(small_model());
  for (const Phase phase : {Phase::Compile, Phase::Load, Phase::Text, Phase::Sample, Phase::Decode}) {
    std::atomic<bool> cancelled = false;
    bool armed = true;
    Session session(small_model(),
                    {.progress = [&](const Progress& progress) { cancelled = armed && progress.phase == phase; },
                     .cancelled = [&] { return cancelled.load(); }});
    EXPECT_THAT([&] { draw(session); }, Fails(Fault::Interrupted, "Interrupted"));
    cancelled = armed = false;
    EXPECT_EQ(draw(session), expected);
  }
}

TEST(Session, DrawsTheSmallestPicture) {
  EXPECT_EQ(draw(small_model(), {.width = 1, .height = 1, .steps = 1}).at(0).size(), 3);
}

/// A device that is never done when first asked, downloads only then, and has little memory.
class SlowDevice final : public runtime::Device {
 public:
  explicit SlowDevice(runtime::Device& real) : real_(real) {}

  std::string description() const override { return "slow"; }
  const target::Target& target() const override { return real_.target(); }
  uint64_t available_memory() const override { return memory; }
  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    allocated += bytes;
    return real_.allocate(bytes);
  }
  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override { return real_.load(binary); }
  void upload(std::span<const std::byte> bytes, runtime::BufferView to) override { real_.upload(bytes, to); }
  void launch(const runtime::LoadedKernel& kernel, std::span<const runtime::BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    real_.launch(kernel, buffers, arguments, tasks);
  }
  void download(runtime::BufferView from, std::span<std::byte> to) override { downloads_.emplace_back(from, to); }
  bool idle() override { return downloads_.empty(); }

  /// What happens while the host has control.
  void catch_up() {
    for (const auto& [from, to] : std::exchange(downloads_, {})) real_.download(from, to);
  }

  uint64_t memory = uint64_t{1} << 40;
  uint64_t allocated = 0;

 private:
  runtime::Device& real_;
  std::vector<std::pair<runtime::BufferView, std::span<std::byte>>> downloads_;
};

class OnASlowDevice : public testing::Test {
 protected:
  Pictures generate(const Request& request) {
    pipeline::Generation generation(model, request);
    while (!generation.advance()) device.catch_up();
    for (const Message& message : generation.take_messages()) said.push_back(message.text);
    return {generation.take_images().at(0).rgb};
  }

  Session session{small_model()};
  const pipeline::Host& real = session.model().host;
  SlowDevice device{real.device};
  pipeline::Model model{{device, real.toolchain, real.workers, real.unicode}, session.model().checkpoint};
  std::vector<std::string> said;
};

TEST_F(OnASlowDevice, AGenerationNeverWaits) { EXPECT_EQ(generate(small_request()), draw(session)); }

TEST_F(OnASlowDevice, WhatCannotFitIsRefusedBeforeAnythingIsAllocated) {
  device.memory = uint64_t{64} << 20;
  EXPECT_THAT([&] { generate({.width = 4096, .height = 4096}); },
              Fails(Fault::Input, "but only 64.0 MiB is available. Use a smaller --width and --height"));
  device.memory = 1024;
  EXPECT_THAT([&] { generate(small_request()); }, Fails(Fault::Environment, "Use a smaller model"));
  EXPECT_EQ(device.allocated, 0);
}

TEST_F(OnASlowDevice, ComponentsTakeTurnsWhenMemoryIsShort) {
  device.memory = 0;
  try {
    generate(small_request());
  } catch (const Error& error) {
    const std::string message = error.what();
    ASSERT_THAT(message, HasSubstr(" MiB of memory"));
    // What the refusal asks for, rounded up, is enough.
    device.memory = (std::stod(message.substr(message.find("least ") + 6)) + 0.05) * (1 << 20);
  }
  const Pictures pictures = generate(small_request());
  EXPECT_THAT(said, ElementsAre(HasSubstr("loaded only while it runs")));
  for (size_t component = 0; component < pipeline::kComponentCount; ++component) {
    EXPECT_EQ(model.weights[component] != nullptr, component == pipeline::kDecoder) << component;
  }
  EXPECT_EQ(pictures, draw(session));
}

/// The same tensors, but for one that reads as zeros.
class WithOneZeroed final : public TensorSource {
 public:
  WithOneZeroed(std::shared_ptr<const TensorSource> real, std::string name)
      : real_(std::move(real)), name_(std::move(name)) {}

  const TensorInfo* find(std::string_view name) const override { return real_->find(name); }
  void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override {
    real_->read(name, byte_offset, out);
    if (name == name_) std::ranges::fill(out, std::byte{0});
  }

 private:
  std::shared_ptr<const TensorSource> real_;
  std::string name_;
};

TEST(Verify, NamesTheFirstOperationThatDiffers) {
  Session session(small_model());
  const Verification sound = verify(session, small_request());
  EXPECT_TRUE(sound.passed());
  std::set<std::string> graphs;
  for (const GraphCheck& check : sound.graphs) graphs.insert(check.graph);
  EXPECT_THAT(graphs, testing::UnorderedElementsAre("text", "denoiser", "sampler", "decoder"));

  // The device keeps the real weight, so to the reference it now seems to compute this one layer wrongly.
  auto& tensors = session.model().checkpoint.tensors;
  tensors = std::make_shared<WithOneZeroed>(tensors, "unet.mid_block.resnets.0.conv1.weight");
  const Verification faulty = verify(session, small_request());
  ASSERT_FALSE(faulty.passed());
  EXPECT_THAT(faulty.graphs.back().mismatch->operation, HasSubstr("unet.mid_block.resnets.0.conv1"));
}

TEST(Yaml, IsFlattenedHoweverItWasSaved) {
  const test::TempFolder folder;
  for (const char* text :
       {"model:\n  params: {kind: \"v\", mult: [1, 2], none: ~}\n",
        "\xEF\xBB\xBFmodel:\r\n  params: # note\r\n    kind: v\r\n    mult:\r\n    - 1\r\n    - 2"}) {
    EXPECT_THAT(HostFiles().read_yaml(folder.write("a.yaml", text)),
                ElementsAre(Pair("model.params.kind", "v"), Pair("model.params.mult.0", "1"),
                            Pair("model.params.mult.1", "2")));
  }
}

TEST(Yaml, WhatIsNotAConfigIsRefusedQuickly) {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 20; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  const std::pair<std::string, const char*> cases[] = {
      {"a: 1\nb: [", "not valid YAML (line"},  {"<html>Not found</html>", "not a YAML mapping"},
      {laughs, "too large or deep"},           {"a: &a [*a]", "too large or deep"},
      {std::string(100000, '['), "not valid"}, {std::string(300000, '#'), "over 256 KiB"},
  };
  const test::TempFolder folder;
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([&] { HostFiles().read_yaml(folder.write("a.yaml", text)); }, Fails(Fault::Input, message));
  }
}

TEST(Destination, DefaultNamesNeverOverwrite) {
  const test::TempFolder folder;
  folder.write("sfumato-0001.png", "old");
  Destination destination(folder.path(), 2);
  folder.write("sfumato-0002.png", "another process's");
  destination.write(0, std::as_bytes(std::span(std::string_view("new"))));
  EXPECT_EQ(folder.read("sfumato-0001.png"), "old");
  EXPECT_EQ(folder.read("sfumato-0002.png"), "another process's");
  EXPECT_EQ(folder.read("sfumato-0003.png"), "new");
}

}  // namespace
}  // namespace sfumato::api
