// The device on a real driver, which some tests disguise as another or make fail.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "devices/vulkan/memory_types.h"
#include "kernel/builder.h"
#include "kernel/verifier.h"
#include "support/fails.h"
#include "toolchain/translator.h"
#include "vulkan/driver.h"

namespace sfumato::test {
namespace {

using devices::Gpu;
using kernel::Scalar;
using kernel::Space;
using kernel::Value;
using runtime::BufferView;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kMiB = uint64_t{1} << 20;

class VulkanDevice : public testing::Test {
 protected:
  void SetUp() override { SFUMATO_NEEDS(vulkan_obstacle()) }

  void open(const char* preset = "vulkan") { device_ = first_vulkan_gpu().open(target::find_preset(preset).value()); }

  void open_as(VkPhysicalDeviceType type) {
    static VkPhysicalDeviceType pretended;
    pretended = type;
    const Replaced<vkGetPhysicalDeviceProperties> disguise([](VkPhysicalDevice gpu, VkPhysicalDeviceProperties* out) {
      Replaced<vkGetPhysicalDeviceProperties>::real(gpu, out);
      out->deviceType = pretended;
    });
    open();
  }

  std::unique_ptr<runtime::LoadedKernel> load(const kernel::Builder& builder) {
    verify(builder.kernel());
    return device_->load(toolchain::make_translator(device_->target())->compile(builder.kernel()));
  }

  /// Task i sets y[i] to x[i] plus all its arguments.
  std::unique_ptr<runtime::LoadedKernel> load_adder(int arguments) {
    kernel::Builder b("add", kernel::Group{});
    Value sum = (b.buffer("x", Space::Input, Scalar::F32) + b.task()).load();
    for (int index = 0; index < arguments; ++index) sum = sum + to_float(b.argument("n" + std::to_string(index)));
    (b.buffer("y", Space::Output, Scalar::F32) + b.task()).store(sum);
    return load(b);
  }

  template <typename Element>
  BufferView filled(const std::vector<Element>& elements) {
    const BufferView view =
        BufferView::of(*buffers_.emplace_back(device_->allocate(elements.size() * sizeof(Element))));
    device_->upload(std::as_bytes(std::span(elements)), view);
    return view;
  }

  template <typename Element = float>
  std::vector<Element> read(BufferView view) {
    std::vector<Element> elements(view.size / sizeof(Element));
    device_->download(view, std::as_writable_bytes(std::span(elements)));
    device_->wait();
    return elements;
  }

  void launch(const runtime::LoadedKernel& kernel, const std::vector<BufferView>& buffers,
              const std::vector<int64_t>& arguments = {}, runtime::TaskRange tasks = {0, 1}) {
    device_->launch(kernel, buffers, arguments, tasks);
  }

  std::unique_ptr<runtime::Device> device_;
  std::vector<std::unique_ptr<runtime::Buffer>> buffers_;
};

TEST_F(VulkanDevice, RunsJustTheTasksAskedForPastOneRowOfTheGrid) {
  open();
  const BufferView y = filled(std::vector(70010, 0.F));
  launch(*load_adder(1), {filled(std::vector(70010, 1.F)), y}, {2}, {5, 70001});
  std::vector expected(70010, 0.F);
  std::fill_n(expected.begin() + 5, 70001, 3.F);
  EXPECT_TRUE(read(y) == expected);
}

TEST_F(VulkanDevice, TakesMoreArgumentsThanPushConstantsHold) {
  open();
  const BufferView x = filled<float>({0, 0});
  const BufferView y = filled<float>({0, 0});
  for (const int count : {30, 31, 100}) {
    const auto adder = load_adder(count);
    std::vector<int64_t> arguments(count);
    std::iota(arguments.begin(), arguments.end(), 1);
    launch(*adder, {x, y}, arguments, {0, 1});
    launch(*adder, {x, y}, std::vector<int64_t>(count, -1), {1, 1});
    EXPECT_THAT(read(y), ElementsAre(count * (count + 1) / 2, -count));
  }
}

TEST_F(VulkanDevice, KeepsTheOrderOfUploadsAndLaunchesThroughManyBatches) {
  for (const VkPhysicalDeviceType type :
       {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU}) {
    open_as(type);
    const auto adder = load_adder(0);
    std::vector expected(900, 0.F);
    const BufferView x = filled(expected);
    const BufferView y = filled(expected);
    for (int index = 0; index < 900; ++index) {
      std::ranges::fill(expected, index);
      device_->upload(std::as_bytes(std::span(expected)), x);
      launch(*adder, {x, y}, {}, {index, 1});
    }
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(read(y), expected);
  }
}

TEST_F(VulkanDevice, StagesLargeUploadsFromSeveralThreads) {
  open_as(VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  constexpr uint64_t kEach = 9 * kMiB + 1;
  std::vector<uint16_t> expected(3 * kEach);
  for (size_t index = 0; index < expected.size(); ++index) expected[index] = index % 65521;
  const auto buffer = device_->allocate(2 * expected.size());
  {
    std::array<std::jthread, 3> threads;
    for (uint64_t part = 0; part < threads.size(); ++part) {
      threads[part] = std::jthread([&, part] {
        device_->upload(std::as_bytes(std::span(expected).subspan(part * kEach, kEach)),
                        {buffer.get(), 2 * part * kEach, 2 * kEach});
      });
    }
  }
  EXPECT_TRUE(read<uint16_t>(BufferView::of(*buffer)) == expected);
}

TEST_F(VulkanDevice, KeepsADroppedBufferUntilItsWorkIsDone) {
  open();
  const BufferView y = filled<float>({0});
  const BufferView x = filled<float>({4});
  launch(*load_adder(1), {x, y}, {3});
  buffers_.pop_back();
  filled<float>({-1});
  EXPECT_THAT(read(y), ElementsAre(7));
}

TEST_F(VulkanDevice, ReadsTheLastOfAnOddNumberOfHalvesWithNo16BitFeature) {
  open();
  for (const auto& [element, three] : {std::pair(Scalar::F16, 0x4200), std::pair(Scalar::BF16, 0x4040)}) {
    kernel::Builder b("widen", kernel::Group{.threads = 3});
    const Value loaded = (b.buffer("x", Space::Input, element) + b.thread()).load();
    (b.buffer("y", Space::Output, Scalar::F32) + b.thread()).store(loaded);
    const BufferView y = filled<float>({1, 1, 1});
    launch(*load(b), {filled<uint16_t>({0, 0xc000, static_cast<uint16_t>(three)}), y});
    EXPECT_THAT(read(y), ElementsAre(0, -2, 3));
  }
}

TEST_F(VulkanDevice, RoundsHalvesToNearestWhateverTheWidthsOfItsStores) {
  open("vulkan:f16");
  for (const int narrowest : {1, 2, 4}) {
    kernel::Builder b("narrow", kernel::Group{});
    const kernel::Address x = b.buffer("x", Space::Input, Scalar::F32);
    const kernel::Address y = b.buffer("y", Space::Output, Scalar::F16);
    y.store(x.load(4));
    for (int lane = 0; lane < 4; lane += narrowest) (y + (4 + lane)).store((x + lane).load(narrowest));
    const BufferView halves = filled(std::vector<uint16_t>(8));
    launch(*load(b), {filled<float>({1 + 0x1.8p-11F, -1 - 0x1p-11F, 1 + 0x3p-11F, 1e6F}), halves});
    EXPECT_THAT(read<uint16_t>(halves), ElementsAre(0x3c01, 0xbc00, 0x3c02, 0x7c00, 0x3c01, 0xbc00, 0x3c02, 0x7c00));
  }
}

// Were the layers not listening, their silence in the other tests would mean nothing.
TEST_F(VulkanDevice, IsReportedByTheValidationLayersIfItsBarriersAreDropped) {
  const ReplacedOnDevice<PFN_vkCmdPipelineBarrier> no_barriers("vkCmdPipelineBarrier", [](auto...) {});
  const ExpectedReports reports;
  open();
  const BufferView y = filled<float>({0});
  launch(*load_adder(0), {filled<float>({1}), y});
  read(y);
  SFUMATO_NEEDS(os::environment_variable("VK_INSTANCE_LAYERS") ? "" : "the validation layers are not on")
  EXPECT_THAT(reports.text, HasSubstr("READ_AFTER_WRITE"));
}

TEST_F(VulkanDevice, FailsFromTheMomentThatItIsLost) {
  using Wait = ReplacedOnDevice<PFN_vkWaitForFences>;
  const Wait lost("vkWaitForFences", [](auto...) { return VK_ERROR_DEVICE_LOST; });
  open();
  const BufferView x = filled<float>({1});
  const auto is_lost = Fails(Fault::Environment, "the device was lost");
  EXPECT_THAT([&] { read(x); }, is_lost);
  EXPECT_THAT([&] { device_->idle(); }, is_lost);
  EXPECT_THAT([&] { launch(*load_adder(0), {x, x}); }, is_lost);
}

TEST_F(VulkanDevice, IsLostIfABatchIsSignalledButNeverRan) {
  using Submit = ReplacedOnDevice<PFN_vkQueueSubmit>;
  const Submit skips("vkQueueSubmit", [](VkQueue queue, uint32_t, const VkSubmitInfo*, VkFence fence) {
    return Submit::real(queue, 0, nullptr, fence);
  });
  open();
  EXPECT_THAT([&] { read(filled<float>({1})); }, Fails(Fault::Environment, "the device was lost"));
}

TEST_F(VulkanDevice, SaysHowMuchItCouldNotAllocateAndGoesOn) {
  using Allocate = ReplacedOnDevice<PFN_vkAllocateMemory>;
  const Allocate small("vkAllocateMemory", [](VkDevice device, const VkMemoryAllocateInfo* info, auto... rest) {
    return info->allocationSize > 64 * kMiB ? VK_ERROR_OUT_OF_DEVICE_MEMORY : Allocate::real(device, info, rest...);
  });
  open();
  EXPECT_THAT([&] { device_->allocate(100 * kMiB); }, Fails(Fault::Environment, "could not allocate 100 MiB"));
  EXPECT_THAT(read(filled<float>({5})), ElementsAre(5));
}

TEST_F(VulkanDevice, WorksOnVulkan11WithNoExtensionsAndTheLeastLimits) {
  const Replaced<vkEnumerateDeviceExtensionProperties> no_extensions([](auto, auto, uint32_t* count, auto) {
    *count = 0;
    return VK_SUCCESS;
  });
  const Replaced<vkGetPhysicalDeviceProperties> least([](VkPhysicalDevice gpu, VkPhysicalDeviceProperties* out) {
    Replaced<vkGetPhysicalDeviceProperties>::real(gpu, out);
    out->apiVersion = VK_API_VERSION_1_1;
    out->limits.maxPerStageDescriptorStorageBuffers = 4;
    out->limits.maxStorageBufferRange = 128 * kMiB;
    out->limits.maxComputeWorkGroupInvocations = 128;
    out->limits.maxComputeSharedMemorySize = 16384;
  });
  const Gpu gpu = first_vulkan_gpu();
  const target::Target& own = gpu.target;
  EXPECT_EQ(std::tuple(own.max_bindings, own.max_buffer_bytes, own.max_threads, own.shared_bytes),
            std::tuple(4, 128 * kMiB, 128, 16384));
  EXPECT_FALSE(own.stores_halves);
  EXPECT_TRUE(own.atoms.empty());

  device_ = gpu.open(own);
  const uint64_t before = device_->available_memory();
  EXPECT_LT(before, gpu.memory_bytes);
  const BufferView y = filled<float>({0});
  launch(*load_adder(1), {filled<float>({1}), y}, {1});
  EXPECT_THAT(read(y), ElementsAre(2));
}

TEST_F(VulkanDevice, PassesOverAGpuOfVulkan10) {
  const Replaced<vkGetPhysicalDeviceProperties> old([](VkPhysicalDevice gpu, VkPhysicalDeviceProperties* out) {
    Replaced<vkGetPhysicalDeviceProperties>::real(gpu, out);
    out->apiVersion = VK_API_VERSION_1_0;
  });
  EXPECT_THAT(first_vulkan_gpu, Fails(Fault::Environment, "Vulkan 1.1. Update its driver."));
}

TEST(VulkanMemory, IsChosenToSuitEachKindOfGpu) {
  using devices::vulkan::Purpose;
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = kMapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const auto choices = [](Gpu::Kind kind, uint64_t local_bytes, uint32_t window_heap) {
    devices::vulkan::Adapter adapter;
    adapter.gpu.kind = kind;
    adapter.memory = {.memoryTypeCount = 5,
                      .memoryTypes = {{kLocal | VK_MEMORY_PROPERTY_PROTECTED_BIT, 0},
                                      {kLocal | kMapped, window_heap},
                                      {kLocal, 0},
                                      {kMapped, 1},
                                      {kCached, 1}},
                      .memoryHeapCount = 3,
                      .memoryHeaps = {{local_bytes}, {8192 * kMiB}, {256 * kMiB}}};
    return std::pair(choose_memory_type(adapter, Purpose::Tensors, UINT32_MAX),
                     choose_memory_type(adapter, Purpose::Staging, UINT32_MAX));
  };
  EXPECT_EQ(choices(Gpu::Kind::Discrete, 4096 * kMiB, 2), std::pair(2U, 4U));
  EXPECT_EQ(choices(Gpu::Kind::Discrete, 4096 * kMiB, 0), std::pair(2U, 4U)) << "with a resizable BAR";
  EXPECT_EQ(choices(Gpu::Kind::Integrated, 512 * kMiB, 0), std::pair(3U, 4U)) << "with a small carve-out";
  EXPECT_EQ(choices(Gpu::Kind::Integrated, 16384 * kMiB, 0), std::pair(1U, 4U));
}

}  // namespace
}  // namespace sfumato::test
