// Whole generations of small models, on devices that count what they are asked for.

#include <gmock/gmock.h>

#include <atomic>
#include <numeric>
#include <set>

#include "pipeline/ahead_of_time.h"
#include "pipeline/generation.h"
#include "pipeline/tiles.h"
#include "support/backends.h"
#include "support/fails.h"
#include "support/psnr.h"
#include "support/redrawings.h"
#include "unicode/database.h"

namespace sfumato::pipeline {
namespace {

using runtime::BufferView;
using test::draw;
using test::Drawn;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint64_t kMiB = 1 << 20;

/// Passes everything on to a real device if it has one. Otherwise it computes nothing, and its results are all one
/// number.
class CountingDevice final : public runtime::Device {
 public:
  explicit CountingDevice(target::Target target, runtime::Device* real = nullptr)
      : target_(std::move(target)), real_(real) {}

  std::string description() const override { return "counting"; }
  const target::Target& target() const override { return target_; }
  uint64_t available_memory() const override { return memory - in_use; }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override {
    EXPECT_LE(bytes, target_.max_buffer_bytes);
    ++allocations;
    peak = std::max(peak, in_use += bytes);
    return std::make_unique<Counted>(*this, bytes);
  }
  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    return real_ ? real_->load(binary) : std::make_unique<runtime::LoadedKernel>();
  }
  void upload(std::span<const std::byte> bytes, BufferView to) override {
    ++uploads;
    if (real_) real_->upload(bytes, inner(to));
  }
  void launch(const runtime::LoadedKernel& kernel, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    ++launches;
    std::vector<BufferView> real_buffers;
    for (const BufferView& view : buffers) real_buffers.push_back(inner(view));
    if (real_) real_->launch(kernel, real_buffers, arguments, tasks);
  }
  void download(BufferView from, std::span<std::byte> to) override {
    if (real_) return real_->download(inner(from), to);
    std::ranges::fill(to, result_byte);
  }
  bool idle() override {
    ++waits;
    return true;
  }

  uint64_t memory = uint64_t{1} << 40;
  uint64_t in_use = 0;
  uint64_t peak = 0;
  int allocations = 0;
  std::atomic<int> uploads = 0;
  int launches = 0;
  int waits = 0;
  std::byte result_byte{0x3f};

 private:
  struct Counted final : runtime::Buffer {
    Counted(CountingDevice& owner, uint64_t count)
        : device(owner), bytes(count), real(owner.real_ ? owner.real_->allocate(count) : nullptr) {}
    ~Counted() override { device.in_use -= bytes; }
    uint64_t size() const override { return bytes; }

    CountingDevice& device;
    uint64_t bytes;
    std::unique_ptr<runtime::Buffer> real;
  };

  static BufferView inner(BufferView view) {
    EXPECT_LE(view.offset + view.size, view.buffer->size());
    return {static_cast<Counted*>(view.buffer)->real.get(), view.offset, view.size};
  }

  target::Target target_;
  runtime::Device* real_;
};

/// Notes the kernels that it is asked for, and builds none.
struct NotingToolchain final : kernel::Toolchain {
  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> kernels) override {
    for (const kernel::Kernel& kernel : kernels) asked[fingerprint(kernel)] = kernel.name;
    return std::vector<kernel::Binary>(kernels.size());
  }
  Counts counts() const override { return {}; }

  std::map<Hash, std::string> asked;
};

/// From memory, since streaming reads it many times.
checkpoint::Checkpoint small_model(const std::string& name = "small-sd1") {
  static std::map<std::string, checkpoint::Checkpoint> opened;
  if (opened.contains(name)) return opened.at(name);
  test::SeededFiles files;
  files.add(name, seeded::single_file(name));
  checkpoint::Checkpoint model = checkpoint::open(files, name, {});
  struct Remembered final : TensorSource {
    const TensorInfo* find(std::string_view tensor) const override { return source->find(tensor); }
    void read(std::string_view tensor, uint64_t offset, std::span<std::byte> out) const override {
      std::vector<std::byte>& bytes = known[std::string(tensor)];
      if (bytes.empty()) {
        bytes.resize(element_count(info(tensor).dims) * size_of(info(tensor).dtype));
        source->read(tensor, 0, bytes);
      }
      std::copy_n(bytes.begin() + offset, out.size(), out.begin());
    }

    std::shared_ptr<const TensorSource> source;
    mutable std::map<std::string, std::vector<std::byte>> known;
  };
  const auto remembered = std::make_shared<Remembered>();
  remembered->source = std::exchange(model.tensors, remembered);
  return opened[name] = model;
}

const test::SeededFiles& files() {
  static const test::SeededFiles all = test::small_files();
  return all;
}

/// Two passes and a refiner, steered twice, with prompts that run apart.
Request with_everything() {
  Request request = test::redrawings().at("hires-esrgan").request;
  request.prompt = "a fox AND a hat";
  request.negative_prompt = "fog BREAK rain";
  request.guidance_rescale = 0.5;
  request.init_image = test::oracle_image("photo");
  request.controls = test::redrawings().at("controlled-twice").request.controls;
  request.refiner = {.path = "small-sd1-inpaint", .switch_at = 0.7};
  request.preview_vae = "small-taesd";
  request.preview_interval = 3;
  return request;
}

class OnTheCpu : public testing::Test {
 protected:
  Drawn draw_within(std::optional<uint64_t> max_memory, const Request& request) {
    model_.options.max_memory = max_memory;
    return draw(model_, request);
  }
  Footprint planned(std::optional<uint64_t> max_memory, const Request& request) const {
    return footprint(model_.checkpoint, device_.target(), {.max_memory = max_memory}, request);
  }

  static const test::Backend& cpu() {
    static const test::Backend backend = test::native_backend();
    return backend;
  }
  SerialWorkers workers_;
  CountingDevice device_{cpu().device->target(), cpu().device.get()};
  Model model_{{device_, *cpu().toolchain, workers_, unicode::database(), 0, &files()}, small_model()};
};

TEST_F(OnTheCpu, EvictingThenStreamingChangeNoBit) {
  const Request request{.prompt = "a fox", .width = 32, .height = 24, .steps = 3, .count = 2};
  const Drawn roomy = draw_within({}, request);
  EXPECT_THAT(roomy.said, IsEmpty());

  // One model serves them all, so each finds the weights that the one before left.
  const uint64_t together = planned({}, request).bytes;
  const Drawn in_turn = draw_within(together - 1, request);
  EXPECT_THAT(in_turn.said, ElementsAre("To fit in memory, each part of the model is loaded only while it runs."));
  EXPECT_TRUE(in_turn.rgb() == roomy.rgb());

  for (const uint64_t limit : {planned(together - 1, request).bytes - 1, 4 * kMiB}) {
    device_.peak = 0;
    const Drawn streamed = draw_within(limit, request);
    EXPECT_THAT(streamed.said, ElementsAre(HasSubstr("of the UNet is read as each step needs it")));
    EXPECT_TRUE(streamed.rgb() == roomy.rgb());
    EXPECT_LE(device_.peak, limit);
  }
  EXPECT_TRUE(draw_within({}, request).rgb() == roomy.rgb());
}

TEST_F(OnTheCpu, TilesAreALastResortAndAreAnnounced) {
  const Request request{.prompt = "a fox", .width = 400, .height = 64, .steps = 1};
  const Drawn whole = draw_within({}, request);
  uint64_t limit = planned({}, request).bytes;
  while (planned(limit, request).tiles == 1) limit -= limit / 8;

  device_.peak = 0;
  const Drawn tiled = draw_within(limit, request);
  EXPECT_LE(device_.peak, limit);
  EXPECT_THAT(tiled.said.back(),
              testing::MatchesRegex("the picture is decoded in 2 blended tiles of ...x64, which changes "
                                    "it slightly. To decode it whole, the VAE needs at least .* MiB of "
                                    "memory, but only .* is available under --max-memory."));
  ASSERT_EQ(tiled.rgb().size(), whole.rgb().size());
  const int64_t difference =
      std::transform_reduce(tiled.rgb().begin(), tiled.rgb().end(), whole.rgb().begin(), int64_t{0}, std::plus{},
                            [](int a, int b) { return std::abs(a - b); });
  EXPECT_LT(static_cast<double>(difference) / whole.rgb().size(), 3);
}

TEST_F(OnTheCpu, FurtherNetworksShareTheLimitAndChangeNoBit) {
  const Drawn roomy = draw_within({}, with_everything());
  const uint64_t limit = 8 * kMiB;
  EXPECT_GT(device_.peak, 3 * limit);
  model_.weights = {};
  device_.peak = 0;
  const Drawn streamed = draw_within(limit, with_everything());
  EXPECT_THAT(streamed.said, testing::Contains(HasSubstr("read as each step needs it")));
  EXPECT_TRUE(streamed.rgb() == roomy.rgb());
  EXPECT_LE(device_.peak, limit);
}

TEST_F(OnTheCpu, TheEncoderIsTiledLikeTheDecoder) {
  const Request request{.width = 400,
                        .steps = 1,
                        .init_image = resize(test::oracle_image("photo"), 400, 64, raster::Filter::Bicubic),
                        .strength = 1};
  const Drawn whole = draw_within({}, request);
  uint64_t limit = planned({}, request).bytes;
  while (planned(limit, request).tiles == 1) limit -= limit / 8;
  limit -= limit / 4;

  model_.weights = {};
  device_.peak = 0;
  const Drawn tiled = draw_within(limit, request);
  EXPECT_LE(device_.peak, limit);
  EXPECT_THAT(tiled.said, testing::Contains(HasSubstr("the picture is encoded in 2 blended tiles")));
  EXPECT_GE(test::psnr(tiled.rgb(), whole.rgb()), 30);
}

TEST(Tiles, OfAnEncoderThatTakesEachCellsCornerGiveEveryCorner) {
  const Shape latent{1, 5, 9, 1};
  const Tiles tiles(latent, {1, 4, 4, 1}, {2, 1}, {1, 1});
  std::vector<float> pixels(10 * 18);
  std::iota(pixels.begin(), pixels.end(), 0.0F);
  const auto corners = [](const std::vector<float>& values, int64_t width) {
    std::vector<float> result;
    for (int64_t at = 0; at < std::ssize(values); at += 2) {
      if (at / width % 2 == 0) result.push_back(values[at]);
    }
    return result;
  };
  std::vector<float> whole;
  for (int64_t index = 0; index < tiles.count(); ++index)
    tiles.blend(corners(tiles.cut(pixels, index), 8), index, whole);
  EXPECT_THAT(whole, testing::Pointwise(testing::FloatNear(1e-3F), corners(pixels, 18)));
}

TEST(Tiles, OfAPixelWiseDecoderGiveTheWholePicture) {
  const Shape latent{1, 11, 23, kColours};
  std::vector<float> values(latent.elements());
  std::iota(values.begin(), values.end(), 1.0F);
  const Tiles tiles(latent, {1, 8, 8, kColours}, 1);
  EXPECT_EQ(tiles.count(), 2 * 4);
  std::vector<float> picture;
  for (int64_t index = 0; index < tiles.count(); ++index) tiles.blend(tiles.cut(values, index), index, picture);
  EXPECT_THAT(picture, testing::Pointwise(testing::FloatNear(1e-3F), values));
}

TEST(Tiles, FadeEvenlyIntoEachOther) {
  const Tiles tiles({1, 1, 7, 1}, {1, 1, 4, 1}, 2);
  std::vector<float> picture;
  tiles.blend(std::vector<float>(2 * 8 * kColours, 0), 0, picture);
  tiles.blend(std::vector<float>(2 * 8 * kColours, 8), 1, picture);
  std::vector<float> row;
  for (int x = 4; x < 10; ++x) row.push_back(picture[x * kColours]);
  EXPECT_THAT(row, ElementsAre(0, 0, 2, 6, 8, 8));
}

/// A model on a GPU that computes nothing.
struct OnAGpu {
  explicit OnAGpu(const target::Target& target, const std::string& name = "small-sd1")
      : device(target),
        model({device, toolchain, workers, unicode::database(), 192 * kMiB, &files()}, small_model(name),
              {.compiler = {.precision = Precision::Half}}) {}

  CountingDevice device;
  NotingToolchain toolchain;
  SerialWorkers workers;
  Model model;
};

target::Target with_small_buffers() {
  target::Target target = target::find_preset("vulkan").value();
  target.max_buffer_bytes = kMiB;
  return target;
}

TEST(Gpu, AllocatesExactlyWhatWasPlanned) {
  const Request request{.width = 96, .height = 72, .steps = 2, .count = 3, .batch_size = 2};
  for (const uint64_t limit : {64 * kMiB, 8 * kMiB, 5 * kMiB}) {
    OnAGpu gpu(with_small_buffers());
    gpu.model.options.max_memory = limit;
    draw(gpu.model, request);
    EXPECT_EQ(gpu.device.peak, footprint(gpu.model.checkpoint, gpu.device.target(), gpu.model.options, request).bytes);
    EXPECT_LE(gpu.device.peak, limit);
  }
}

TEST(Gpu, KeepsEveryNetworkWithinEachLimit) {
  OnAGpu gpu(with_small_buffers());
  for (const uint64_t limit : {24 * kMiB, 6 * kMiB}) {
    // Weights that are over a new limit are freed before any are added.
    const uint64_t before = gpu.device.peak = gpu.device.in_use;
    gpu.model.options.max_memory = limit;
    draw(gpu.model, with_everything());
    EXPECT_LE(gpu.device.peak, std::max(limit, before));
    EXPECT_LE(gpu.device.in_use, limit);
  }
}

TEST(Gpu, ServingOnceFreesEachPartAfterItsLastUse) {
  const Request request = test::redrawings().at("masked").request;
  OnAGpu keeping(with_small_buffers());
  draw(keeping.model, request);
  EXPECT_EQ(keeping.device.peak,
            footprint(keeping.model.checkpoint, keeping.device.target(), keeping.model.options, request).bytes);

  OnAGpu once(with_small_buffers());
  once.model.options.serves_once = true;
  draw(once.model, request);
  EXPECT_EQ(once.device.in_use, keeping.model.weights[kDecoder]->bytes());
  EXPECT_LE(once.device.peak, keeping.device.peak - keeping.model.weights[kTextEncoders]->bytes());
  EXPECT_EQ(once.device.uploads, keeping.device.uploads);
}

TEST(Gpu, ThatGivesOnlyZerosIsLostAndDrawsNothing) {
  OnAGpu gpu(with_small_buffers());
  gpu.device.result_byte = {};
  EXPECT_THAT([&] { draw(gpu.model, {.steps = 1}); }, test::Fails(Fault::Environment, "was probably lost"));
}

TEST(Gpu, LosesNoMemoryToTheHostButLeavesSomeToTheDriver) {
  OnAGpu gpu(target::cuda_target(86));
  gpu.device.memory = 4 * kMiB;
  EXPECT_THAT(draw(gpu.model, {.steps = 1}).said, ElementsAre(HasSubstr("read as each step needs it")));
  EXPECT_THAT(gpu.device.peak, testing::AllOf(testing::Gt(3.7 * kMiB), testing::Le(3.75 * kMiB)));
}

TEST(Gpu, AStepAllocatesNothingAndSeldomWaits) {
  OnAGpu gpu(target::cuda_target(90));
  Generation generation(gpu.model, {.steps = 20, .sampler = Sampler::Euler});
  const auto counts_after = [&](int64_t step) {
    while (generation.progress().step < step) generation.advance();
    return std::array{gpu.device.allocations, gpu.device.waits, gpu.device.uploads.load()};
  };
  const auto [allocations, waits, uploads] = counts_after(8);
  // The scale, the time and the sampler's coefficients.
  EXPECT_THAT(counts_after(15), ElementsAre(allocations, waits, uploads + 7 * 3));
}

TEST(Gpu, AStepRunsOnlyTheControlNetsInRangeAndReadsNothingBack) {
  OnAGpu gpu(target::cuda_target(90));
  Request request = test::redrawings().at("masked").request;
  request.steps = 8;
  request.strength = 1;
  request.guidance_rescale = 0.5;
  request.controls = {{"small-sd1-controlnet", *request.init_image, 1, 0.25, 0.75}};
  std::map<std::string, runtime::Program> programs;
  const auto note = [&](const compiler::Compilation& compiled) -> runtime::Observer* {
    programs[compiled.program.name] = compiled.program;
    return nullptr;
  };
  Generation generation(gpu.model, request, note, {.finds_nan_early = false});
  const auto counts_in = [&](int64_t step) {
    const std::array before{gpu.device.launches, gpu.device.allocations, gpu.device.waits};
    while (generation.progress().step <= step) generation.advance();
    return std::array{gpu.device.launches - before[0], gpu.device.allocations - before[1],
                      gpu.device.waits - before[2]};
  };
  counts_in(0);
  const int unsteered = counts_in(1).front();

  int at_first = 0;
  int each_step = 0;
  for (const runtime::Operation& operation : programs.at("controlnet").operations) {
    at_first += std::ssize(operation.launches);
    if (operation.rate != Rate::Step) continue;
    each_step += std::ssize(operation.launches);
    EXPECT_THAT(operation.name, testing::Not(HasSubstr("cond_embedding")));
  }
  EXPECT_THAT(counts_in(2), ElementsAre(unsteered + at_first, 0, 0));
  for (const int64_t step : {3, 4, 5}) EXPECT_THAT(counts_in(step), ElementsAre(unsteered + each_step, 0, 0));
  EXPECT_THAT(counts_in(6), ElementsAre(unsteered, 0, 0));
}

TEST(Gpu, HandsOverResidualsThatSpanBuffers) {
  OnAGpu gpu(with_small_buffers(), "small-sdxl");
  const Request request{.width = 64,
                        .height = 64 * 80,
                        .steps = 1,
                        .controls = {{"small-sdxl-controlnet", test::oracle_image("photo")}},
                        .tiny_vae = "small-taesd"};
  size_t most_bands = 0;
  draw(gpu.model, request, [&](const compiler::Compilation& compiled) -> runtime::Observer* {
    for (const runtime::Port& port : compiled.program.ports) {
      if (port.name.starts_with("residual")) most_bands = std::max(most_bands, port.bands.size());
    }
    return nullptr;
  });
  EXPECT_EQ(most_bands, 4);
}

TEST(Gpu, TilesTheDecoderWhoseKeysCannotShareABuffer) {
  // This UNet does not attend at the latent's full size, so only the VAE has such keys.
  OnAGpu gpu(with_small_buffers(), "small-sdxl");
  EXPECT_THAT(
      draw(gpu.model, {.width = 64, .height = 64 * 80, .steps = 1}).said,
      ElementsAre(HasSubstr("two passes"),
                  HasSubstr("attentions.0.to_k' needs 1.2 MiB in one buffer, but vulkan allows only 1.0 MiB.")));
  EXPECT_THAT(
      [&] { draw(gpu.model, {.width = 1024, .height = 1024}); },
      test::Fails(Fault::Input, "allows only 1.0 MiB. Use a smaller --width and --height, or another --device."));
}

TEST(EveryKernel, CoversAnyRequest) {
  const Request requests[] = {
      {.width = 8, .height = 8, .guidance = 1, .count = 3, .batch_size = 2},
      {.width = 24, .height = 8, .clip_skip = 2},
      {.width = 200, .height = 136, .clip_skip = 3, .count = 3, .batch_size = 3},
      {.prompt = "a AND b", .width = 8, .height = 8, .hires = Hires{.upscaler = Hires::Upscaler::Lanczos}},
      {.prompt = "a BREAK b BREAK c",
       .count = 2,
       .batch_size = 2,
       .guidance_rescale = 0.5,
       .init_image = test::oracle_image("photo"),
       .strength = 1,
       .mask = Mask{test::oracle_image("mask")}},
  };
  for (const auto& [name, target] :
       {std::pair("small-sdxl", with_small_buffers()), std::pair("small-sd2-v", target::cuda_target(86)),
        std::pair("small-sd1-inpaint", target::find_preset("cpu:x86-64-v3").value())}) {
    OnAGpu gpu(target, name);
    for (Request request : requests) {
      // A long context is one row, which cannot span buffers.
      if (request.mask && target.max_buffer_bytes == kMiB) request.prompt.clear();
      request.steps = 1;
      request.clip_skip =
          std::min(request.clip_skip.value_or(1), gpu.model.checkpoint.spec.text_encoders[0].max_clip_skip());
      draw(gpu.model, request);
    }
    target::Target larger = target;
    larger.workers = 1000;
    for (const kernel::Kernel& kernel : every_kernel(gpu.model.checkpoint, larger, gpu.model.options.compiler)) {
      gpu.toolchain.asked.erase(fingerprint(kernel));
    }
    EXPECT_THAT(gpu.toolchain.asked, IsEmpty()) << name;
  }
}

}  // namespace
}  // namespace sfumato::pipeline
