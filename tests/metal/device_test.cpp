#include <filesystem>
#include <numeric>
#include <thread>

#include "codegen/gpu_binary.h"
#include "kernel/builder.h"
#include "kernel/verifier.h"
#include "metal/test_mac.h"
#include "runtime/gpu_binary.h"
#include "support/fails.h"
#include "toolchain/translator.h"

namespace sfumato::test {
namespace {

using kernel::Scalar;
using kernel::Space;
using runtime::BufferView;
using testing::ElementsAre;
using testing::HasSubstr;

std::unique_ptr<toolchain::Translator> translator() {
  return toolchain::make_translator(target::find_preset("metal").value());
}

/// Task i adds its argument to element i.
kernel::Kernel adder(kernel::Group group = {}, Scalar result = Scalar::F32) {
  kernel::Builder builder("adder", group);
  const kernel::Address from = builder.buffer("from", Space::Input, Scalar::F32);
  const kernel::Address to = builder.buffer("to", Space::Output, result);
  (to + builder.task()).store((from + builder.task()).load() + to_float(builder.argument("amount")));
  kernel::verify(builder.kernel());
  return builder.kernel();
}

/// A device with the adder loaded, and two buffers for it.
struct Bench {
  explicit Bench(const mac::GpuModel& model = {}, const kernel::Binary& binary = translator()->compile(adder()),
                 int64_t floats = 2)
      : device(open_metal(model)),
        kernel(device->load(binary)),
        from(device->allocate(floats * sizeof(float))),
        to(device->allocate(floats * sizeof(float))) {}

  void set(const std::vector<float>& values) const {
    device->upload(std::as_bytes(std::span(values)), BufferView::of(*from));
  }
  void add(int64_t amount, runtime::TaskRange tasks = {0, 2}) const {
    device->launch(*kernel, std::array{BufferView::of(*from), BufferView::of(*to)}, std::array{amount}, tasks);
  }
  template <typename Element>
  void ask_for(std::vector<Element>& values) const {
    device->download(BufferView::of(*to), std::as_writable_bytes(std::span(values)));
  }
  template <typename Element = float>
  std::vector<Element> result(size_t count = 2) const {
    std::vector<Element> values(count);
    ask_for(values);
    device->wait();
    return values;
  }

  std::unique_ptr<runtime::Device> device;
  std::unique_ptr<runtime::LoadedKernel> kernel;
  std::unique_ptr<runtime::Buffer> from;
  std::unique_ptr<runtime::Buffer> to;
};

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(MetalGpus, NeedMacOs) {
  if (std::filesystem::exists("/System/Library/Frameworks")) GTEST_SKIP() << "this is a Mac";
  use_system_metal();
  EXPECT_THAT(metal_gpus, Fails(Fault::Environment, "Metal needs macOS."));
}

TEST(MetalGpus, NeedARecentMacOs) {
  mac::machine().macos = 12;
  EXPECT_THAT(metal_gpus, Fails(Fault::Environment, "macOS Version 12.5 (Build 23F79). Update to macOS 13 or later."));
  mac::machine().macos = 13;
  EXPECT_EQ(open_metal()->description(), "Apple M1 (Metal)");
}

TEST(MetalGpus, AreDescribedByWhatTheyCanDo) {
  mac::machine().gpus = {{}, radeon(), iris()};
  const std::vector<devices::Gpu> gpus = metal_gpus();
  ASSERT_EQ(gpus.size(), 3);
  const auto facts = [&](int index) {
    const target::Target& target = gpus[index].target;
    return std::tuple(target.name, gpus[index].kind == devices::Gpu::Kind::Discrete, target.atoms.size(),
                      target.subgroup_size, target.shared_bytes >> 10, target.max_buffer_bytes >> 20, target.workers);
  };
  EXPECT_THAT(facts(0), testing::FieldsAre("metal", false, 1, 32, 32, 2048, 16));
  EXPECT_THAT(facts(1), testing::FieldsAre("metal:native", true, 0, 8, 64, 2048, 16));
  EXPECT_THAT(facts(2), testing::FieldsAre("metal:native", false, 0, 1, 32, 1024, 2));
  EXPECT_EQ(gpus[1].name, "AMD Radeon Pro 5500M");
  EXPECT_EQ(gpus[1].driver, "macOS Version 14.5 (Build 23F79)");
  EXPECT_EQ(gpus[1].memory_bytes, uint64_t{5} << 30);
}

TEST(MetalGpus, MayBeUnlistedOrHidden) {
  mac::machine().lists_gpus = false;
  EXPECT_EQ(metal_gpus().at(0).name, "Apple M1");
  mac::machine().gpus.clear();
  EXPECT_THAT(metal_gpus, Fails(Fault::Environment, "Metal finds no GPU"));
}

class MetalMemory : public testing::TestWithParam<bool> {
 protected:
  static mac::GpuModel model() { return GetParam() ? mac::GpuModel() : radeon(); }
};

INSTANTIATE_TEST_SUITE_P(, MetalMemory, testing::Bool(),
                         [](const auto& unified) { return unified.param ? "Unified" : "Discrete"; });

TEST_P(MetalMemory, TransfersWaitTheirTurn) {
  const Bench bench(model());
  std::vector<float> first(2);
  std::vector<float> second(2);
  mac::hold_gpu(true);
  bench.set({1, 2});
  bench.add(10);
  bench.ask_for(first);
  bench.set({3, 4});
  bench.add(20);
  bench.device->submit();
  bench.set({5, 6});
  bench.ask_for(second);
  bench.add(30);
  mac::hold_gpu(false);
  EXPECT_THAT(bench.result(), ElementsAre(35, 36));
  EXPECT_THAT(first, ElementsAre(11, 12));
  EXPECT_THAT(second, ElementsAre(23, 24));
}

TEST_P(MetalMemory, TransfersNeedNotBeWholeWords) {
  const std::unique_ptr<runtime::Device> device = open_metal(model());
  const std::unique_ptr<runtime::Buffer> buffer = device->allocate(10);
  const BufferView whole = BufferView::of(*buffer);
  const auto put = [&](std::string_view text, uint64_t at) {
    device->upload(std::as_bytes(std::span(text)), whole.part(at, text.size()));
  };
  std::string before(7, ' ');
  std::string after(10, ' ');
  put("0123456789", 0);
  device->download(whole.part(2, 7), std::as_writable_bytes(std::span(before)));
  put("abcd", 2);
  put("z", 8);
  put("", 1);
  device->download(whole, std::as_writable_bytes(std::span(after)));
  device->wait();
  EXPECT_EQ(before, "2345678");
  EXPECT_EQ(after, "01abcd67z9");
}

TEST_P(MetalMemory, ThreadsUploadAtOnce) {
  std::vector<uint16_t> values(3 * 400);
  std::iota(values.begin(), values.end(), 0);
  const Bench bench(model(), translator()->compile(adder()), std::ssize(values) / 2);
  bench.add(0);
  const auto upload_every_fourth = [&](size_t first) {
    for (size_t at = 3 * first; at < values.size(); at += 3 * 4) {
      bench.device->upload(std::as_bytes(std::span(values).subspan(at, 3)), BufferView::of(*bench.to).part(2 * at, 6));
    }
  };
  std::vector<std::thread> threads;
  for (size_t first = 0; first < 4; ++first) threads.emplace_back(upload_every_fourth, first);  // NOLINT(*-vector-*)
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(bench.result<uint16_t>(values.size()), values);
}

TEST(MetalDevice, UsesUnifiedMemoryInPlace) {
  const Bench bench;
  for (const float value : {1.0F, 2.0F}) {
    bench.set({value, 0});
    bench.add(10);
    bench.device->wait();
    EXPECT_THAT(bench.result(), ElementsAre(10 + value, 10));
  }
  EXPECT_EQ(mac::counts().blits, 0);
}

TEST(MetalDevice, StagesLargeTransfersInPieces) {
  std::vector<uint32_t> values((17 << 20) / 4);
  std::iota(values.begin(), values.end(), 0);
  const Bench bench(radeon(), translator()->compile(adder()), std::ssize(values));
  bench.device->upload(std::as_bytes(std::span(values)), BufferView::of(*bench.to));
  EXPECT_TRUE(bench.result<uint32_t>(values.size()) == values);
  EXPECT_EQ(mac::counts().blits, 4);
}

TEST(MetalDevice, FoldsManyTasksIntoAGrid) {
  constexpr int kTasks = 65537;
  const Bench bench({}, translator()->compile(adder()), kTasks + 2);
  bench.set(std::vector<float>(kTasks + 2));
  bench.add(1, {0, kTasks + 2});
  bench.add(2, {1, kTasks});
  bench.add(3, {0, 0});
  std::vector<float> expected(kTasks + 2, 2);
  expected.front() = expected.back() = 1;
  EXPECT_TRUE(bench.result(kTasks + 2) == expected);
}

TEST(MetalDevice, KeepsCommandBuffersShort) {
  const Bench bench;
  bench.set({1, 2});
  for (int amount = 1; amount <= 5000; ++amount) bench.add(amount);
  EXPECT_THAT(bench.result(), ElementsAre(5001, 5002));
  EXPECT_EQ(mac::counts().most_dispatches_in_command_buffer, 64);
}

TEST(MetalDevice, SleepsBrieflyWhileTheGpuIsBusy) {
  const Bench bench;
  mac::hold_gpu(true);
  bench.add(1);
  bench.device->submit();
  EXPECT_TRUE(bench.device->wants_more());
  bench.add(2);
  bench.device->submit();
  const auto start = std::chrono::steady_clock::now();
  EXPECT_FALSE(bench.device->wants_more());
  EXPECT_FALSE(bench.device->idle());
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(8));
  mac::hold_gpu(false);
  bench.device->wait();
  EXPECT_TRUE(bench.device->wants_more());
}

TEST(MetalDevice, ClosesWithWorkUnfinished) {
  std::vector<float> never_filled{7, 7};
  {
    const Bench bench;
    bench.add(1);
    bench.ask_for(never_filled);
    bench.device->submit();
    bench.add(2);
  }
  EXPECT_THAT(never_filled, ElementsAre(7, 7));
  EXPECT_EQ(mac::counts().command_buffers, 1);
}

TEST(MetalDevice, CompilesAKernelOnce) {
  const Bench bench;
  bench.device->load(translator()->compile(adder()));
  bench.add(1);
  EXPECT_EQ(mac::counts().libraries, 1);
}

TEST(MetalDevice, RunsOutOfMemoryWithFigures) {
  Bench bench({.working_set_bytes = 3 << 20}, translator()->compile(adder()), 1 << 18);
  EXPECT_EQ(bench.device->available_memory(), 1 << 20);
  EXPECT_THAT(
      [&] { bench.device->allocate(2 << 20); },
      Fails(Fault::Environment, "Apple M1 is out of memory: it refused 2.0 MiB, with 1.0 MiB left of the 3.0 MiB"));
  bench.add(1);
  bench.to.reset();
  EXPECT_EQ(bench.device->allocate(2 << 20)->size(), 2 << 20);
  mac::machine().refuses_buffers = true;
  EXPECT_THAT([&] { bench.device->allocate(0); }, Fails(Fault::Environment, "out of memory"));
}

TEST(MetalDevice, StaysFailedAfterACommandBufferFails) {
  for (const auto& [code, remedy] :
       {std::pair{1, "Try again"}, {2, "too long"}, {8, "--max-memory"}, {11, "unplugged"}}) {
    mac::machine().command_failure = code;
    const Bench bench;
    bench.add(1);
    EXPECT_THAT([&] { bench.result(); },
                Fails(Fault::Environment, "Apple M1 failed while drawing: Execution was aborted."));
    mac::machine().command_failure = 0;
    EXPECT_THAT([&] { bench.result(); }, Fails(Fault::Environment, remedy));
    EXPECT_THAT([&] { bench.add(1); }, Fails(Fault::Environment, remedy));
    EXPECT_THAT([&] { bench.set({1, 2}); }, Fails(Fault::Environment, remedy));
  }
}

TEST(MetalDevice, ReportsWhatTheCompilerSays) {
  mac::machine().compiles_at_once = true;
  const std::string wrong = replaced(translator()->source(adder()), "float(", "flot(");
  const kernel::Binary binary = codegen::gpu_binary(adder(), std::as_bytes(std::span(wrong)));
  EXPECT_THAT([&] { Bench({}, binary).add(1); }, Fails(Fault::Internal, "Metal rejects kernel 'adder'"));
  EXPECT_THAT([&] { Bench({}, binary).add(1); }, Fails(Fault::Internal, "undeclared identifier 'flot'"));
  mac::machine().compiler_failure = "Compiler encountered an internal error";
  EXPECT_THAT([] { Bench().add(1); },
              Fails(Fault::Environment, "kernel 'adder' for Apple M1: Compiler encountered an internal error. Update"));
}

TEST(MetalDevice, ChecksEachPipelinesOwnLimits) {
  const auto launching = [](const mac::GpuModel& model, const kernel::Group& group) {
    return [=] { Bench(model, translator()->compile(adder(group))).add(1); };
  };
  const MatrixAtom atom = target::find_preset("metal")->atoms[0];
  EXPECT_THAT(launching({.pipeline_threads = 192}, {256}),
              Fails(Fault::Environment, "kernel 'adder' needs 256 threads in a group, but gets 192 on Apple M1."));
  EXPECT_THAT(launching({.execution_width = 16}, {64}), Fails(Fault::Environment, "SIMD groups of 32, but gets 16"));
  EXPECT_THAT(launching({.execution_width = 64}, {64, atom}),
              Fails(Fault::Environment, "SIMD groups of 32, but gets 64"));
}

TEST(Msl, RoundsToTheNearestBfloat) {
  const std::vector<uint32_t> bits{0x3f808000, 0x3f818000, 0x3f808001, 0xff7fffff, 0x7f800000, 0x7fffffff};
  const Bench bench({}, translator()->compile(adder({}, Scalar::BF16)), std::ssize(bits));
  bench.device->upload(std::as_bytes(std::span(bits)), BufferView::of(*bench.from));
  bench.add(0, {0, std::ssize(bits)});
  EXPECT_THAT(bench.result<uint16_t>(bits.size()), ElementsAre(0x3f80, 0x3f82, 0x3f81, 0xff80, 0x7f80, 0x7fc0));
}

TEST(Msl, RefusesAnotherGpusAtom) {
  const kernel::Kernel kernel = adder({32, target::cuda_target(80).atoms[0]});
  EXPECT_THAT([&] { translator()->source(kernel); }, Fails(Fault::Internal, "a matrix atom that Metal lacks"));
}

// The conformance suite shows only as much about Metal as the shim is strict.
TEST(Msl, TheShimRefusesWhatMetalDoes) {
  const std::string source = translator()->source(adder());
  EXPECT_EQ(mac::diagnose({source}), "");
  const auto with = [&](const std::string& statement) {
    return replaced(source, "const int task", statement + "const int task");
  };
  for (const auto& [wrong, complaint] : std::vector<std::pair<std::string, const char*>>{
           {with("*reinterpret_cast<threadgroup float4*>(m_to) = float4(0.0f);"), "reinterpret_cast from"},
           {with("*(threadgroup float*)m_to = 0.0f;"), "old-style cast"},
           {with("float* pointer = m_to;"), "cannot initialize"},
           {with("m_from[0] = 0.0f;"), "read-only"},
           {with("double wide = 0;"), "poisoned"},
           {with("int thread = 0;"), "poisoned"},
           {with("float4 x = uint4(0);"), "cannot initialize"},
           {with("float4 x = float4(1.0f, 2.0f, 3.0f);"), "a scalar for each lane"},
           {with("float x = as_type<float>(ushort(1));"), "size"},
           {replaced(source, "threadgroups_per_grid", "threadgroups_in_grid"), "unknown attribute"},
           {replaced(source, "buffer(2)", "buffer(1)"), "is taken"},
           {replaced(source, "constant int*", "int*"), "no viable conversion"}}) {
    EXPECT_THAT(mac::diagnose({wrong}), HasSubstr(complaint)) << wrong;
  }
}

}  // namespace
}  // namespace sfumato::test
