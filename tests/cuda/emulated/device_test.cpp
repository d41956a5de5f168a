// The real printer, translator and device, on stand-ins for NVRTC and the driver.

#include <gmock/gmock.h>

#include <numeric>

#include "cuda/emulated/test_driver.h"
#include "devices/gpus.h"
#include "kernel/builder.h"
#include "os/thread_pool.h"
#include "runtime/profiler.h"
#include "support/conformance.h"
#include "support/fails.h"
#include "support/pictures.h"
#include "support/temp_variable.h"
#include "toolchain/translator.h"

namespace sfumato::test {
namespace {

using runtime::BufferView;
using test_driver::machine;
using test_driver::Result;

/// Gives each test a fresh machine, and fails one that breaks a rule.
class DriverWatcher final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo&) override {
    machine() = {};
    test_driver::log() = {};
  }
  void OnTestEnd(const testing::TestInfo&) override {
    EXPECT_THAT(test_driver::log().broken_rules, testing::IsEmpty());
  }
};
[[maybe_unused]] const bool kIsWatching =
    (testing::UnitTest::GetInstance()->listeners().Append(new DriverWatcher), true);

const test_driver::Log& seen = test_driver::log();

std::vector<devices::Gpu> find() { return devices::find_gpus(target::Architecture::Cuda); }

Backend open(const test_driver::Gpu& believed = {}) {
  machine().gpus = {believed};
  const devices::Gpu gpu = find().front();
  return compiled_backend(gpu.open(gpu.target));
}

Subject subject(const std::string& name, int level, int multiprocessors, Precision precision, int random_rounds) {
  return {.name = name,
          .open = [=] { return open({.level = level, .multiprocessors = multiprocessors}); },
          .precision = precision,
          .random_rounds = random_rounds};
}

// Few multiprocessors call for the large tiles, and many for small ones and split sums.
INSTANTIATE_TEST_SUITE_P(, Conformance,
                         testing::Values(subject("sm_75 f16", 75, 40, Precision::Half, 1),
                                         subject("sm_86 f16", 86, 1, Precision::Half, 1),
                                         subject("sm_90 bf16", 90, 132, Precision::HalfAfterNorms, 1)),
                         subject_name);

TEST(Pictures, AtF32ItIsDiffusersAndEachLaterStepIsAGraph) {
  EXPECT_GE(psnr_of("sd1", {.device = "cuda", .self_test = false}, Precision::Single), 50);
  // The second prompt, and the last two of four steps: the first does more, so the second is new too.
  EXPECT_EQ(seen.graphs_instantiated, 2);
  EXPECT_EQ(seen.graph_launches, 3);
}

TEST(Pictures, AtF16AfterTheSelfTest) { EXPECT_GE(psnr_of("sdxl", {.device = "auto"}, Precision::Half), 35); }

/// A device with a kernel that adds its argument to four numbers.
class CudaDevice : public testing::Test {
 protected:
  explicit CudaDevice(const test_driver::Gpu& gpu = {}) : backend_(open(gpu)), device_(*backend_.device) {
    const kernel::Kernel kernel = adder(0);
    add_ = device_.load(backend_.toolchain->build({&kernel, 1}).front());
    for (auto& buffer : buffers_) {
      buffer = device_.allocate(sizeof(Four));
      set(*buffer, 0);
    }
  }

  using Four = std::array<float, 4>;

  /// `skew` moves its load.
  static kernel::Kernel adder(int skew) {
    kernel::Builder builder("add", kernel::Group{1});
    const kernel::Address from = builder.buffer("from", kernel::Space::Input, kernel::Scalar::F32);
    const kernel::Address to = builder.buffer("to", kernel::Space::Output, kernel::Scalar::F32);
    to.store((from + skew).load(4) + to_float(builder.argument("addend")));
    return builder.kernel();
  }

  void set(runtime::Buffer& buffer, float value) {
    const Four values{value, value, value, value};
    device_.upload(std::as_bytes(std::span(values)), BufferView::of(buffer));
  }
  float get(runtime::Buffer& buffer) {
    Four values{};
    device_.download(BufferView::of(buffer), std::as_writable_bytes(std::span(values)));
    device_.wait();
    return values[3];
  }
  void add(int from, int to, int64_t addend) {
    const std::array views{BufferView::of(*buffers_[from]), BufferView::of(*buffers_[to])};
    device_.launch(*add_, views, {&addend, 1}, {0, 1});
  }
  /// Six launches, which add 5 + `last` to buffer 0 and leave the sum in `to`.
  void step(int to, int64_t last) {
    add(0, 1, 1);
    for (int pair = 0; pair < 2; ++pair) {
      add(1, 2, 1);
      device_.submit();
      add(2, 1, 1);
    }
    add(1, to, last);
  }

  Backend backend_;
  runtime::Device& device_;
  std::unique_ptr<runtime::LoadedKernel> add_;
  std::array<std::unique_ptr<runtime::Buffer>, 5> buffers_;
};

TEST_F(CudaDevice, AStepThatComesAgainIsOneGraphEvenWithOtherBuffers) {
  for (int index = 0; index < 6; ++index) {
    set(*buffers_[0], 100.0F * index);
    step(3 + index % 2, index);
  }
  EXPECT_EQ(get(*buffers_[3]), 409);
  EXPECT_EQ(get(*buffers_[4]), 510);
  EXPECT_EQ(seen.direct_launches, 6);
  EXPECT_EQ(seen.graphs_instantiated, 1);
  EXPECT_EQ(seen.graph_launches, 5);
  EXPECT_EQ(seen.nodes_updated, 4);
}

TEST_F(CudaDevice, AGraphGoesWithItsKernels) {
  for (int round = 0; round < 2; ++round) {
    for (int index = 0; index < 2; ++index) {
      step(3, round);
      EXPECT_EQ(get(*buffers_[3]), 5 + round);
    }
    add_.reset();
    const kernel::Kernel kernel = adder(0);
    add_ = device_.load(backend_.toolchain->build({&kernel, 1}).front());
  }
  EXPECT_EQ(seen.graphs_instantiated, 2);
}

TEST_F(CudaDevice, FreeingWaitsForTheWorkThatWasAskedFor) {
  set(*buffers_[0], 7);
  add(0, 1, 1);
  buffers_[0].reset();
  add_.reset();
  EXPECT_EQ(get(*buffers_[1]), 8);
}

TEST_F(CudaDevice, ThreadsUploadMoreThanTheStagingRingHolds) {
  constexpr size_t kPieces = 40;
  constexpr size_t kPieceBytes = 700'004;
  std::vector<uint32_t> sent(kPieces * kPieceBytes / 4);
  std::iota(sent.begin(), sent.end(), 0);
  const auto buffer = device_.allocate(kPieces * kPieceBytes);
  os::ThreadPool(4).for_each(kPieces, [&](int64_t piece, int) {
    device_.upload(std::as_bytes(std::span(sent)).subspan(piece * kPieceBytes, kPieceBytes),
                   BufferView::of(*buffer).part(piece * kPieceBytes, kPieceBytes));
  });
  std::vector<uint32_t> received(sent.size());
  device_.download(BufferView::of(*buffer), std::as_writable_bytes(std::span(received)));
  device_.wait();
  EXPECT_TRUE(received == sent);
}

TEST_F(CudaDevice, WaitingSleepsAndTheHostStaysCloseBehind) {
  machine().is_busy = true;
  int batches = 0;
  for (; device_.wants_more() && batches < 100; ++batches) {
    add(0, 1, 1);
    device_.submit();
  }
  EXPECT_EQ(batches, 32);
  EXPECT_FALSE(device_.idle());
  // Each refusal took 5 ms, in naps of at least 50 us.
  EXPECT_LE(seen.queries, batches + 2 * 102);
  machine().is_busy = false;
}

TEST_F(CudaDevice, AProfileUsesTheGpusClock) {
  device_.wait();
  add(0, 1, 1);
  add(1, 2, 1);
  EXPECT_EQ(device_.time_launches(), 0.002);
  EXPECT_EQ(get(*buffers_[2]), 2);
}

TEST_F(CudaDevice, RunningOutOfMemoryGivesTheFiguresAndIsNotTheEnd) {
  EXPECT_EQ(device_.available_memory() >> 20, 8192 - 128 - 1);
  EXPECT_THAT([&] { device_.allocate(uint64_t{9} << 30); },
              Fails(Fault::Environment, "Test GPU is out of memory: 9216 MiB more are needed, and 8191 MiB are free"));
  add(0, 1, 3);
  EXPECT_EQ(get(*buffers_[1]), 3);
}

TEST_F(CudaDevice, ALostGpuIsAnErrorEvenIfADestructorMetItFirst) {
  machine().loss = Result::LaunchTimeout;
  machine().kernels_before_loss = 3;
  step(3, 0);
  buffers_[4].reset();
  const auto lost = Fails(Fault::Environment, "the GPU was lost: the display's watchdog");
  EXPECT_THAT([&] { device_.wait(); }, lost);
  EXPECT_THAT([&] { get(*buffers_[3]); }, lost);
  EXPECT_THAT([&] { set(*buffers_[0], 1); }, lost);
}

TEST_F(CudaDevice, AKernelThatFaultsIsOurBug) {
  const kernel::Kernel kernel = adder(1);
  add_ = device_.load(backend_.toolchain->build({&kernel, 1}).front());
  add(0, 1, 1);
  EXPECT_THAT([&] { get(*buffers_[1]); }, Fails(Fault::Internal, "a kernel faulted"));
  EXPECT_THAT(std::exchange(test_driver::log().broken_rules, {}),
              testing::ElementsAre("an access is outside all allocated memory"));
}

TEST_F(CudaDevice, ACubinForAnotherGpuIsRefused) {
  const kernel::Binary binary = toolchain::make_translator(target::cuda_target(90))->compile(adder(0));
  EXPECT_THAT([&] { device_.load(binary); }, Fails(Fault::Environment, "compiled for another GPU"));
}

class NewerThanNvrtc : public CudaDevice {
 protected:
  NewerThanNvrtc() : CudaDevice({.level = 130}) {}
};

TEST_F(NewerThanNvrtc, RunsThroughPtx) {
  add(0, 1, 2);
  EXPECT_EQ(get(*buffers_[1]), 2);
  EXPECT_EQ(seen.ptx_modules, 1);
}

TEST(FindingGpus, TheTargetIsTheGpusOwnAndOldOnesArePassedOver) {
  machine().gpus = {{"GeForce GTX 1080", 61}, {"H100", 90, 132}};
  const std::vector<devices::Gpu> gpus = find();
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_EQ(gpus[0].driver, "CUDA 13.0");
  EXPECT_EQ(gpus[0].target.name, "cuda:sm_90");
  EXPECT_EQ(gpus[0].target.workers, 132);
  EXPECT_EQ(gpus[0].open(gpus[0].target)->description(), "H100 (CUDA, sm_90)");
}

TEST(FindingGpus, EachObstacleComesWithItsFix) {
  const TempVariable visible("CUDA_VISIBLE_DEVICES", "3");
  for (const auto& [believed, message] : std::vector<std::pair<test_driver::Machine, std::string>>{
           {{.driver_version = 11080}, "it runs only CUDA 11.8. Install NVIDIA's driver, version 525 or later"},
           {{.start = Result::NoDevice}, "CUDA_VISIBLE_DEVICES is '3', which leaves no GPU. Unset it."},
           {{.start = Result::StubLibrary}, "Take its `stubs` folder out of LD_LIBRARY_PATH."},
           {{.start = Result::SystemDriverMismatch}, "Restart the machine."},
           {{.start = Result{999}}, "did not start (CUDA error 999)"},
           {{.gpus = {{"GeForce GTX 1080", 61}}},
            "GTX 1080 is sm_61, and the CUDA back end needs sm_75 or later. Use --device vulkan."}}) {
    machine() = believed;
    EXPECT_THAT(find, Fails(Fault::Environment, message));
  }
}

TEST(FindingGpus, NvrtcMustSuitTheDriver) {
  machine().driver_version = 12040;
  const TempVariable named("SFUMATO_NVRTC", "libnvrtc.so.13");
  EXPECT_THAT([] { toolchain::make_translator(target::cuda_target(86)); },
              Fails(Fault::Environment, "it is NVRTC 13, and the driver runs only CUDA 12"));
}

}  // namespace
}  // namespace sfumato::test
