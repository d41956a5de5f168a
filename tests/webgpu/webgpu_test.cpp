#include "target/webgpu.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "codegen/wgsl.h"
#include "kernel/builder.h"
#include "os/thread_pool.h"
#include "support/conformance.h"
#include "support/fails.h"
#include "support/pictures.h"
#include "webgpu/adapter.h"

namespace sfumato::test {
namespace {

using kernel::Address;
using kernel::Builder;
using kernel::Scalar;
using kernel::Space;
using kernel::Value;
using runtime::BufferView;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The preset has many workers and gets the small tiles. Lavapipe's own target has one, and gets the large.
INSTANTIATE_TEST_SUITE_P(, Conformance,
                         testing::Values(Subject{.name = "default limits",
                                                 .open = [] { return webgpu_backend("webgpu"); },
                                                 .obstacle = webgpu_obstacle,
                                                 .random_rounds = 1},
                                         Subject{.name = "f16 and subgroups",
                                                 .open = [] { return webgpu_backend(); },
                                                 .obstacle = webgpu_obstacle,
                                                 .precision = Precision::Half,
                                                 .random_rounds = 1}),
                         subject_name);

using WebGpuPicture = OnWebGpu;
const api::DeviceOptions kDefaultLimits{.device = "webgpu", .target = "webgpu", .self_test = false};
const api::DeviceOptions kOwnLimits{.device = "webgpu", .self_test = false};

TEST_F(WebGpuPicture, Sd1WithinDefaultLimits) { EXPECT_GE(psnr_of("sd1", kDefaultLimits, Precision::Single), 50); }
TEST_F(WebGpuPicture, Sd2WithSubgroups) { EXPECT_GE(psnr_of("sd2-v", kOwnLimits, Precision::Single), 50); }
TEST_F(WebGpuPicture, SdxlWithinDefaultLimits) { EXPECT_GE(psnr_of("sdxl", kDefaultLimits, Precision::Single), 50); }
TEST_F(WebGpuPicture, Sd1InHalves) { EXPECT_GE(psnr_of("sd1", kOwnLimits, Precision::Half), 35); }

TEST(WebGpuTarget, DefaultLimitsAreThePreset) {
  const target::WebGpuAbilities needs = target::webgpu_needs(target::find_preset("webgpu").value());
  EXPECT_EQ(needs.max_buffer_size, 268'435'456);
  EXPECT_EQ(needs.max_storage_buffer_binding_size, 134'217'728);
  EXPECT_EQ(needs.max_storage_buffers_per_shader_stage, 8);
  EXPECT_EQ(needs.max_compute_workgroup_storage_size, 16'384);
  EXPECT_EQ(needs.max_compute_invocations_per_workgroup, 256);
  EXPECT_FALSE(needs.shader_f16 || needs.subgroups);

  const target::Target least = target::webgpu_target({});
  EXPECT_EQ(least.max_buffer_bytes, 134'217'728);
  EXPECT_EQ(least.subgroup_size, 1);
  EXPECT_FALSE(least.stores_halves);
}

TEST(WebGpuTarget, TakesWhatAnAdapterOffers) {
  const target::Target target = target::webgpu_target({.max_buffer_size = uint64_t{1} << 40,
                                                       .max_storage_buffer_binding_size = 2'147'483'644,
                                                       .max_storage_buffers_per_shader_stage = 10,
                                                       .max_compute_workgroup_storage_size = 32'768,
                                                       .max_compute_invocations_per_workgroup = 128,
                                                       .shader_f16 = true,
                                                       .subgroups = true,
                                                       .subgroup_min_size = 8});
  EXPECT_EQ(target.max_buffer_bytes, 2'147'483'392);
  EXPECT_EQ(target.max_bindings, 10);
  EXPECT_EQ(target.shared_bytes, 32'768);
  EXPECT_EQ(target.max_threads, 128);
  EXPECT_EQ(target.subgroup_size, 8);
  EXPECT_TRUE(target.stores_halves);
}

/// Each thread writes `change` of its own element.
kernel::Kernel mapping(Scalar from, Scalar to, const std::function<Value(Value)>& change, int threads = 4) {
  Builder builder("mapping", kernel::Group{threads});
  const Address in = builder.buffer("in", Space::Input, from);
  const Address out = builder.buffer("out", Space::Output, to);
  const Value index = builder.task() * threads + builder.thread();
  (out + index).store(change((in + index).load()));
  return builder.kernel();
}

kernel::Kernel adding_one(int threads = 4) {
  return mapping(Scalar::F32, Scalar::F32, [](Value x) { return x + 1; }, threads);
}

TEST(Wgsl, EnablesOnlyWhatAKernelUses) {
  const auto swapped = [](Value x) { return shuffle_xor(x, 1); };
  EXPECT_THAT(codegen::write_wgsl(mapping(Scalar::F16, Scalar::F32, std::identity())), Not(HasSubstr("enable")));
  EXPECT_THAT(codegen::write_wgsl(mapping(Scalar::F32, Scalar::F16, std::identity())),
              testing::StartsWith("enable f16;\nstruct"));
  EXPECT_THAT(codegen::write_wgsl(mapping(Scalar::BF16, Scalar::F32, swapped)),
              testing::StartsWith("enable subgroups;\nstruct"));
}

class WebGpuDevice : public OnWebGpu {
 protected:
  void open(const std::string& preset) { backend_ = webgpu_backend(preset); }
  runtime::Device& device() const { return *backend_.device; }

  std::unique_ptr<runtime::LoadedKernel> load(const kernel::Kernel& kernel) const {
    return device().load(backend_.toolchain->build({&kernel, 1}).front());
  }
  template <typename T>
  std::unique_ptr<runtime::Buffer> holding(const std::vector<T>& values) const {
    auto buffer = device().allocate(values.size() * sizeof(T));
    device().upload(std::as_bytes(std::span(values)), BufferView::of(*buffer));
    return buffer;
  }
  template <typename T>
  std::vector<T> contents(BufferView view) const {
    std::vector<T> values(view.size / sizeof(T));
    device().download(view, std::as_writable_bytes(std::span(values)));
    device().wait();
    return values;
  }
  template <typename T>
  std::vector<float> mapped(const kernel::Kernel& kernel, const std::vector<T>& values) const {
    const auto in = holding(values);
    const auto out = device().allocate(values.size() * sizeof(float));
    device().launch(*load(kernel), {{BufferView::of(*in), BufferView::of(*out)}}, {},
                    {0, std::ssize(values) / kernel.group->threads});
    return contents<float>(BufferView::of(*out));
  }

  Backend backend_;
};

TEST_F(WebGpuDevice, OffersHalvesAndSubgroups) {
  open("");
  EXPECT_THAT(device().description(), HasSubstr("(WebGPU, f16, subgroups)"));
  EXPECT_THAT(mapped(mapping(
                         Scalar::F32, Scalar::F32, [](Value x) { return shuffle_xor(x, 3); }, 8),
                     std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7}),
              ElementsAre(3, 2, 1, 0, 7, 6, 5, 4));
}

TEST_F(WebGpuDevice, IsHeldToItsTarget) {
  Builder wide("wide", kernel::Group{4});
  const Address out = wide.buffer("out", Space::Output, Scalar::F32);
  for (int index = 0; index < 8; ++index)
    out.store(wide.buffer(fmt::format("in{}", index), Space::Input, Scalar::F32).load());
  open("webgpu");
  EXPECT_THAT([&] { load(wide.kernel()); }, Fails(Fault::Internal, "limit is 8"));

  open("webgpu");
  const auto too_many_threads = adding_one(512);
  load(too_many_threads);
  EXPECT_THAT(mapped(adding_one(), std::vector<float>{1, 2, 3, 4}), ElementsAre(2, 3, 4, 5));
  for (const kernel::Kernel& kernel : {too_many_threads, mapping(Scalar::F32, Scalar::F16, std::identity())}) {
    EXPECT_THAT([&] { mapped(kernel, std::vector<float>(512)); }, Fails(Fault::Environment, "cannot compile"));
  }
}

TEST_F(WebGpuDevice, ReadsAnOddCountOfHalvesThroughWords) {
  open("webgpu");
  EXPECT_THAT(
      mapped(mapping(Scalar::F16, Scalar::F32, std::identity(), 3), std::vector<uint16_t>{0x3c00, 0xc100, 0x7bff}),
      ElementsAre(1, -2.5, 65504));
  EXPECT_THAT(
      mapped(mapping(Scalar::BF16, Scalar::F32, std::identity(), 3), std::vector<uint16_t>{0x3f80, 0xc020, 0x4780}),
      ElementsAre(1, -2.5, 65536));
}

TEST_F(WebGpuDevice, CompilesConstantsThatOverflow) {
  open("webgpu");
  const auto clamped = [](Value x) {
    Builder& builder = x.builder();
    const Value overflowing = builder.constant(3e38F) * 2;
    return min(max(builder.constant(-std::numeric_limits<float>::infinity()), x), overflowing);
  };
  EXPECT_THAT(mapped(mapping(Scalar::F32, Scalar::F32, clamped), std::vector<float>{-3e38F, -1, 2, 3e38F}),
              ElementsAre(-3e38F, -1, 2, 3e38F));
}

TEST_F(WebGpuDevice, TransfersStartAndEndOnAnyByte) {
  open("webgpu");
  std::vector<uint8_t> expected(601, 255);
  const auto buffer = holding(expected);
  uint8_t next = 0;
  for (const uint64_t offset : {0, 1, 2, 3, 254, 511, 594}) {
    for (uint64_t size = 7; size > 0; --size) {
      const std::span part = std::span(expected).subspan(offset, size);
      for (uint8_t& byte : part) byte = next++;
      device().upload(std::as_bytes(part), {buffer.get(), offset, size});
      ASSERT_THAT(contents<uint8_t>({buffer.get(), offset, size}), testing::ElementsAreArray(part));
    }
  }
  EXPECT_EQ(contents<uint8_t>(BufferView::of(*buffer)), expected);
}

TEST_F(WebGpuDevice, ThreadsUploadPiecesThatShareWords) {
  open("webgpu");
  constexpr int64_t kPieces = 200;
  constexpr int64_t kLength = 50'001;  // In all, more than one batch stages.
  std::vector<uint16_t> expected(kPieces * kLength);
  std::iota(expected.begin(), expected.end(), 0);
  const auto buffer = device().allocate(2 * expected.size());
  os::ThreadPool(4).for_each(kPieces, [&](int64_t piece, int) {
    const std::span bytes = std::as_bytes(std::span(expected).subspan(piece * kLength, kLength));
    device().upload(bytes, {buffer.get(), piece * bytes.size(), bytes.size()});
  });
  EXPECT_TRUE(contents<uint16_t>(BufferView::of(*buffer)) == expected);
}

TEST_F(WebGpuDevice, WorkTakesEffectInOrder) {
  open("webgpu");
  const auto kernel = load(adding_one());
  auto arena = device().allocate(512);
  const BufferView a{arena.get(), 0, 16};
  const BufferView b{arena.get(), 256, 16};
  const auto fill = [&](float value) {
    device().upload(std::as_bytes(std::span<const float>(std::vector(4, value))), a);
  };
  std::array<float, 2> results{};

  fill(10);
  // More launches than the argument buffer holds.
  for (int launch = 0; launch < 1501; ++launch)
    device().launch(*kernel, launch % 2 ? std::array{b, a} : std::array{a, b}, {}, {0, 1});
  device().download(b, std::as_writable_bytes(std::span(results).first(1)));
  fill(-7);
  device().launch(*kernel, {{a, b}}, {}, {0, 1});
  fill(99);
  device().download(b, std::as_writable_bytes(std::span(results).last(1)));
  arena.reset();
  device().wait();
  EXPECT_THAT(results, ElementsAre(1511, -6));
}

TEST_F(WebGpuDevice, FoldsALongLaunchIntoTwoAxes) {
  open("webgpu");
  const auto in = holding(std::vector<float>(65'542, 1));
  const auto out = holding(std::vector<float>(65'542, 0));
  device().launch(*load(adding_one(1)), {{BufferView::of(*in), BufferView::of(*out)}}, {}, {3, 65'537});
  std::vector<float> expected(65'542, 0);
  std::fill_n(expected.begin() + 3, 65'537, 2);
  EXPECT_TRUE(contents<float>(BufferView::of(*out)) == expected);
}

TEST_F(WebGpuDevice, RefusesOverlappingBindingsAsABrowserWould) {
  open("webgpu");
  const auto arena = device().allocate(1024);
  const auto launch = [&] {
    device().launch(*load(adding_one()), {{{arena.get(), 256, 16}, {arena.get(), 0, 260}}}, {}, {0, 1});
  };
  EXPECT_THAT(launch, Fails(Fault::Internal, "overlapping"));
}

}  // namespace
}  // namespace sfumato::test
