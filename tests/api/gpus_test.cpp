#include <gmock/gmock.h>

#include <map>

#include "api/devices.h"
#include "api/generate.h"
#include "compiler/peak.h"
#include "devices/cpu/cpu_device.h"
#include "kernel/kernel.h"
#include "kernel/verifier.h"
#include "selftest/cases.h"
#include "support/fails.h"
#include "support/pictures.h"
#include "support/temp_folder.h"
#include "target/shortfall.h"

namespace sfumato::api {
namespace {

using devices::Gpu;
using target::Architecture;
using test::Fails;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum Gpu::Kind;

/// The processor under another name. It may be lost after some launches.
class PretendGpu final : public runtime::Device {
 public:
  PretendGpu(std::string name, int64_t& launches_left) : name_(std::move(name)), launches_left_(launches_left) {}

  std::string description() const override { return name_; }
  const target::Target& target() const override { return cpu_->target(); }
  uint64_t available_memory() const override { return cpu_->available_memory(); }
  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override { return cpu_->allocate(bytes); }
  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override { return cpu_->load(binary); }
  void upload(std::span<const std::byte> bytes, runtime::BufferView to) override { cpu_->upload(bytes, to); }
  void launch(const runtime::LoadedKernel& kernel, std::span<const runtime::BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    if (launches_left_-- > 0) cpu_->launch(kernel, buffers, arguments, tasks);
  }
  void download(runtime::BufferView from, std::span<std::byte> to) override { cpu_->download(from, to); }
  bool idle() override {
    if (launches_left_ < 0) fail(Fault::Environment, "{} was lost.", name_);
    return true;
  }

 private:
  std::string name_;
  int64_t& launches_left_;
  SerialWorkers workers_;
  std::unique_ptr<runtime::Device> cpu_ = devices::open_cpu(workers_);
};

/// A compiler that turns each subtraction in one kernel into an addition.
class Miscompiler final : public kernel::Toolchain {
 public:
  Miscompiler(std::unique_ptr<Toolchain> real, std::string victim)
      : real_(std::move(real)), victim_(std::move(victim)) {}

  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> given) override {
    std::vector<kernel::Kernel> kernels(given.begin(), given.end());
    for (kernel::Kernel& kernel : kernels) {
      for (kernel::Instruction& instruction : kernel.instructions) {
        const bool subtracts = instruction.op == kernel::Op::Subtract && instruction.type != kernel::kIndex;
        if (subtracts && kernel.name.starts_with(victim_)) instruction.op = kernel::Op::Add;
      }
    }
    return real_->build(kernels);
  }
  Counts counts() const override { return real_->counts(); }

 private:
  std::unique_ptr<Toolchain> real_;
  std::string victim_;
};

/// A machine whose GPUs each test makes up.
class Machine : public testing::Test {
 protected:
  Machine() {
    picture.options.device.device = "auto";
    facilities.find_graphics = [this] { return graphics; };
    facilities.find_gpus = [this](Architecture back_end) {
      searched.push_back(back_end);
      if (gpus[back_end].empty()) fail(Fault::Environment, "there is no driver. Install one.");
      return gpus[back_end];
    };
    facilities.open_compiler = [this](const target::Target& target, Workers& workers, toolchain::Options options) {
      if (target.architecture == Architecture::Cuda || opened == "no compiler") {
        fail(Fault::Environment, "NVRTC is missing. Install it.");
      }
      auto real = toolchain::open_toolchain(target, workers, std::move(options));
      if (opened != "faulty") return real;
      return std::unique_ptr<kernel::Toolchain>(std::make_unique<Miscompiler>(std::move(real), "layer_norm"));
    };
  }

  Gpu& add(Architecture back_end, const std::string& name, Gpu::Kind kind, const char* offers = "vulkan:f16") {
    graphics.worth_searching = true;
    const auto open = [this, name](const target::Target& as) {
      opened = name;
      opened_as = as.name;
      return std::make_unique<PretendGpu>(name, launches_left);
    };
    // A driver of its own, since the tests share a cache.
    const std::string driver = testing::UnitTest::GetInstance()->current_test_info()->name();
    return gpus[back_end].emplace_back(Gpu{name, driver, kind, 1 << 30, target::find_preset(offers).value(), open});
  }

  std::string chosen(const DeviceOptions& device = {}) {
    said.clear();
    picture.options.device = device;
    return Session(picture.options, listener, facilities).model().host.device.description();
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> texts;
    for (const Message& message : said) {
      if (message.kind == Message::Kind::Warning) texts.push_back(message.text);
    }
    return texts;
  }
  bool was_tested() const {
    return std::ranges::any_of(said, [](const Message& message) { return message.text.starts_with("Testing "); });
  }

  test::Picture picture{"sd1"};
  os::Graphics graphics;
  std::map<Architecture, std::vector<Gpu>> gpus;
  Facilities facilities = all_facilities();
  int64_t launches_left = int64_t{1} << 40;

  std::vector<Architecture> searched;
  std::string opened;
  std::string opened_as;
  std::vector<Message> said;
  Listener listener{.message = [this](const Message& message) { said.push_back(message); }};
};

TEST_F(Machine, AutoPrefersDiscreteThenIntegratedAndNeverSoftware) {
  add(Architecture::Vulkan, "software", Software);
  EXPECT_THAT(chosen(), HasSubstr("thread"));
  EXPECT_THAT(said, IsEmpty());
  EXPECT_EQ(chosen({.device = "vulkan"}), "software");
  EXPECT_THAT([&] { chosen({.target = "vulkan"}); }, Fails(Fault::Environment, "add --device vulkan"));

  add(Architecture::Vulkan, "integrated", Integrated);
  EXPECT_EQ(chosen(), "integrated");
  add(Architecture::WebGpu, "discrete", Discrete);
  EXPECT_EQ(chosen(), "discrete");
  EXPECT_EQ(chosen({.device = "vulkan"}), "integrated");
  EXPECT_EQ(chosen({.device = "vulkan:0"}), "software");
  EXPECT_THAT([&] { chosen({.device = "vulkan:2"}); }, Fails(Fault::Environment, "the last is vulkan:1"));

  add(Architecture::Cuda, "by CUDA", Discrete);
  searched.clear();
  EXPECT_EQ(chosen(), "by CUDA");
  EXPECT_THAT(searched, ElementsAre(Architecture::Cuda));
}

TEST_F(Machine, WithNoGpuAutoIsQuietAndLoadsNoSoftwareDriver) {
  EXPECT_THAT(chosen(), HasSubstr("thread"));
  EXPECT_THAT(said, IsEmpty());
  EXPECT_THAT(searched, ElementsAre(Architecture::Cuda, Architecture::Metal));
}

TEST_F(Machine, AGpuThatIsPassedOverGetsItsFix) {
  graphics = {{"AMD", "NVIDIA"}, true};
  EXPECT_THAT(chosen(), HasSubstr("thread"));
  EXPECT_THAT(warnings(),
              ElementsAre("this machine has an AMD GPU, but vulkan is unavailable: there is no driver. Install one.",
                          "this machine has an NVIDIA GPU, but cuda is unavailable: there is no driver. Install one."));
  add(Architecture::Vulkan, "software", Software);
  chosen();
  EXPECT_THAT(warnings().at(0), HasSubstr("mesa-vulkan-drivers"));

  add(Architecture::Cuda, "no compiler", Discrete);
  add(Architecture::Vulkan, "by Vulkan", Discrete);
  EXPECT_EQ(chosen(), "by Vulkan");
  EXPECT_THAT(warnings(), ElementsAre("cannot use cuda:0, no compiler: NVRTC is missing. Install it."));
}

TEST_F(Machine, AGpuThatComputesWronglyIsRefusedWithTheKernelsName) {
  add(Architecture::Vulkan, "faulty", Discrete);
  add(Architecture::Vulkan, "sound", Integrated);
  const std::string refusal = "cannot use vulkan:0, faulty: it failed its self-test: the kernel layer_norm";
  EXPECT_THAT([&] { chosen({.device = "vulkan:0"}); }, Fails(Fault::Environment, refusal));
  EXPECT_EQ(chosen(), "sound");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr(refusal)));
  EXPECT_EQ(chosen({.self_test = false}), "faulty");
}

TEST_F(Machine, TheSelfTestRunsOnceForEachDriver) {
  Gpu& gpu = add(Architecture::Vulkan, "sound", Discrete);
  EXPECT_GE(picture.psnr(listener, facilities), 50);
  EXPECT_TRUE(was_tested());
  chosen();
  EXPECT_FALSE(was_tested());
  gpu.driver += ".1";
  chosen();
  EXPECT_TRUE(was_tested());
}

TEST_F(Machine, ATargetMayAskForLessButNotMore) {
  add(Architecture::Vulkan, "modest", Discrete);
  chosen({.target = "vulkan", .self_test = false});
  EXPECT_EQ(opened_as, "vulkan");
  EXPECT_THAT([&] { chosen({.target = "vulkan:matrix"}); },
              Fails(Fault::Environment,
                    "cannot use vulkan:0, modest: it lacks what --target vulkan:matrix needs: 16x16x16 f16 matrices on "
                    "subgroups of 32. Use --target vulkan or vulkan:f16."));
  EXPECT_THAT([&] { chosen({.target = "vulkan:f8"}); }, Fails(Fault::Input, "runs vulkan, vulkan:f16."));
  EXPECT_THAT([&] { chosen({.device = "cpu", .target = "vulkan"}); }, Fails(Fault::Input, "Use --device vulkan."));
  EXPECT_THAT([&] { chosen({.target = "metal"}); }, Fails(Fault::Environment, "metal is unavailable: there is no"));
}

TEST_F(Machine, ALostDeviceIsAnErrorAndLeavesNoImage) {
  add(Architecture::Vulkan, "doomed", Discrete);
  picture.options.device.self_test = false;
  const test::TempFolder folder;
  const auto draw = [&] { generate_files(picture.options, picture.request, folder / "out.png", {}, {}, facilities); };
  const int64_t before = launches_left;
  draw();
  std::filesystem::remove(folder / "out.png");
  const int64_t all = before - launches_left;
  for (const int64_t survived : {int64_t{0}, all / 2, all - 1}) {
    launches_left = survived;
    EXPECT_THAT(draw, Fails(Fault::Environment, "doomed was lost"));
    EXPECT_THAT(folder.files(), IsEmpty());
  }
}

TEST_F(Machine, TheListSaysWhyEachBackEndIsUnavailable) {
  add(Architecture::Cuda, "RTX", Discrete, "cuda:sm_86");
  add(Architecture::Vulkan, "software", Software, "cpu:x86-64");
  const DeviceList list = list_devices(facilities);
  ASSERT_EQ(list.usable.size(), 2);
  EXPECT_EQ(list.usable[1].name, "vulkan:0");
  EXPECT_EQ(list.usable[1].kind, "software");
  std::vector<std::string> reasons;
  reasons.reserve(list.unavailable.size());
  for (const auto& [name, reason] : list.unavailable) reasons.push_back(fmt::format("{}: {}", name, reason));
  EXPECT_THAT(reasons, ElementsAre("cuda:0: NVRTC is missing. Install it. Until then, RTX can run only packages.",
                                   "metal: there is no driver. Install one.", HasSubstr("webgpu: ")));
}

TEST(SelfTest, UsesEveryTemplateOfEveryGpu) {
  for (const target::Target& target : target::gpu_presets()) {
    for (const Precision precision : {Precision::Single, Precision::Half}) {
      std::string names;
      for (const compiler::Compilation& compilation : selftest::Cases(target, precision, {}).compilations) {
        for (const kernel::Kernel& kernel : compilation.kernels) names += " " + kernel.name;
      }
      for (const char* kind : {"gather", "elementwise", "layer_norm", "row_moments", "group_affine", "linear",
                               "conv3x3", "_parts", "attention_2x40"}) {
        EXPECT_THAT(names, HasSubstr(kind)) << target.name;
      }
      const kernel::Kernel peak = compiler::peak_kernel(target, precision);
      verify(peak);
      EXPECT_LE(peak.shared_bytes(), target.shared_bytes);
    }
  }
}

TEST(Shortfall, NamesAllThatIsLacking) {
  const auto lacking = [](const char* wanted, const char* offered) {
    return shortfall(target::find_preset(wanted).value(), target::find_preset(offered).value());
  };
  EXPECT_THAT(lacking("cuda:sm_86", "cuda:sm_89"), IsEmpty());
  EXPECT_THAT(lacking("cuda:sm_89", "cuda:sm_86"), ElementsAre("the instructions of sm_89 (it is sm_86)"));
  EXPECT_THAT(lacking("cuda:sm_86", "cuda:sm_90"), ElementsAre("the instructions of sm_86 (it is sm_90)"));
  EXPECT_THAT(lacking("cuda:sm_80", "cuda:sm_86"), ElementsAre("163.0 KiB of shared memory (it has 99.0 KiB)"));
  EXPECT_THAT(lacking("webgpu:f16", "webgpu"), ElementsAre("f16 storage"));
  EXPECT_THAT(lacking("vulkan:f16", "vulkan"), AllOf(testing::SizeIs(5), testing::Contains(HasSubstr("(it has 4)"))));
  EXPECT_THAT(lacking("cpu:x86-64-v4", "cpu:x86-64-v3"), ElementsAre("AVX-512 (x86-64-v4)"));
  EXPECT_THAT(lacking("cpu:x86-64-v4-bf16", "cpu:x86-64-v4-amx"), IsEmpty());
  EXPECT_THAT(lacking("cpu:x86-64-v3-vnni", "cpu:x86-64-v4-vnni"), ElementsAre("AVX2 with VNNI (x86-64-v3,+avxvnni)"));
  EXPECT_THAT(lacking("cpu:x86-64", "cpu:armv8-a"), ElementsAre("x86-64 instructions"));
}

TEST(Graphics, AreToldFromOtherDisplayChips) {
  const test::TempFolder root;
  const auto plug = [&](const std::string& slot, const char* kind, const char* vendor) {
    root.write("sys/bus/pci/devices/" + slot + "/class", kind);
    root.write("sys/bus/pci/devices/" + slot + "/vendor", vendor);
  };
  plug("a server's", "0x030000\n", "0x1a03\n");
  plug("network", "0x020000\n", "0x8086\n");
  EXPECT_FALSE(os::find_graphics(root.path()).worth_searching);
  root.write("dev/dri/renderD128", "");
  EXPECT_TRUE(os::find_graphics(root.path()).worth_searching);
  EXPECT_THAT(os::find_graphics(root.path()).makers, IsEmpty());
  plug("compute", "0x030200\n", "0x10de\n");
  EXPECT_THAT(os::find_graphics(root.path()).makers, ElementsAre("NVIDIA"));
}

}  // namespace
}  // namespace sfumato::api
