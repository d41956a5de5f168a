// What a full-size model compiles to is exact, so speed and memory can be guarded without a clock. A figure that goes
// down is good news: write the new one here.

#include <gmock/gmock.h>

#include <iostream>
#include <set>

#include "compiler/compiler.h"
#include "pipeline/ahead_of_time.h"
#include "pipeline/graphs.h"
#include "pipeline/plan.h"
#include "support/seeded_files.h"

namespace sfumato::pipeline {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Le;

struct Budget {
  int64_t kernels;
  int64_t operations_in_a_step;
  int64_t gigaflops_in_a_step;
  uint64_t arena_mebibytes;
  uint64_t weight_mebibytes;

  bool operator==(const Budget&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Budget& b) {
    return out << b.kernels << ", " << b.operations_in_a_step << ", " << b.gigaflops_in_a_step << ", "
               << b.arena_mebibytes << ", " << b.weight_mebibytes;
  }
};

Budget budget_of(graph::Graph graph) {
  const runtime::Program program =
      compiler::compile(std::move(graph), target::find_preset("cpu:x86-64-v4").value()).program;
  return {
      std::ssize(program.kernel_names), std::ranges::count(program.operations, Rate::Step, &runtime::Operation::rate),
      2 * program.multiply_adds(Rate::Step) / 1'000'000'000, program.arena_bytes >> 20, program.weight_bytes() >> 20};
}

class FullSize : public testing::Test {
 protected:
  checkpoint::Checkpoint open(const std::string& name) {
    files_.add(name, seeded::single_file(name));
    return checkpoint::open(files_, name, {});
  }
  checkpoint::ControlNet open_controlnet(const std::string& name, const checkpoint::Checkpoint& model) {
    files_.add(name, seeded::single_file(name));
    return checkpoint::open_controlnet(files_, name, model.spec);
  }

 private:
  test::SeededFiles files_;
};

TEST_F(FullSize, Sd15At512) {
  const checkpoint::Checkpoint model = open("sd15");
  EXPECT_EQ(budget_of(denoiser_graph("guided", model, {1, 64, 64, 4}, 77, true)), (Budget{103, 400, 902, 109, 1640}));
  EXPECT_EQ(budget_of(decoder_graph(model, {1, 64, 64, 4})), (Budget{29, 99, 572, 516, 94}));
}

TEST_F(FullSize, SdxlAt1024) {
  const checkpoint::Checkpoint model = open("sdxl");
  EXPECT_EQ(budget_of(denoiser_graph("guided", model, {1, 128, 128, 4}, 77, true)), (Budget{91, 940, 9974, 397, 4900}));
  EXPECT_EQ(budget_of(decoder_graph(model, {1, 128, 128, 4})), (Budget{29, 99, 2673, 2052, 94}));
}

TEST_F(FullSize, Sd15sQuantisedWeights) {
  const checkpoint::Checkpoint model = open("sd15");
  const Shape latent{1, 64, 64, 4};
  const auto megabytes = [&](DType weights) {
    uint64_t bytes = 0;
    for (const graph::Graph& graph : {text_graph(model, 1), denoiser_graph("guided", model, latent, 77, true),
                                      encoder_graph(model, latent), decoder_graph(model, latent)}) {
      const target::Target target = target::find_preset("cpu:x86-64-v4").value();
      bytes += compiler::compile(graph, target, {.weights = weights}).program.weight_bytes();
    }
    return bytes / 1'000'000;
  };
  EXPECT_THAT(megabytes(DType::Q8), testing::AllOf(1213, Le(1300)));
  EXPECT_THAT(megabytes(DType::Q4), testing::AllOf(740, Le(800)));
}

/// The share of the workers' time that goes to products, if each task of a launch takes as long as the others.
double balance_of(graph::Graph graph, int workers) {
  target::Target target = target::find_preset("cpu:x86-64-v4").value();
  target.workers = workers;
  double useful = 0;
  double spent = 0;
  const runtime::Program program = compiler::compile(std::move(graph), target).program;
  for (const runtime::Operation& operation : program.operations) {
    for (const runtime::Launch& launch : operation.launches) {
      useful += launch.multiply_adds;
      spent += static_cast<double>(launch.multiply_adds) * round_up(launch.tasks, workers) / launch.tasks;
    }
  }
  return useful / spent;
}

TEST_F(FullSize, Sd15KeepsSixtyFourCoresBusy) {
  const checkpoint::Checkpoint model = open("sd15");
  EXPECT_GE(balance_of(denoiser_graph("guided", model, {1, 64, 64, 4}, 77, true), 64), 0.85);
  EXPECT_GE(balance_of(decoder_graph(model, {1, 64, 64, 4}), 64), 0.85);
}

TEST_F(FullSize, Sd15sEncoderAndControlNetAt512) {
  const checkpoint::Checkpoint model = open("sd15");
  const Shape latent{1, 64, 64, 4};
  const DenoiserForm form{.tokens = 77, .guided = true, .controls = 1};
  EXPECT_EQ(budget_of(encoder_graph(model, latent)), (Budget{30, 75, 315, 388, 65}));
  EXPECT_EQ(budget_of(control_graph(0, open_controlnet("sd15-controlnet", model), model.spec, latent, form)),
            (Budget{82, 188, 326, 106, 689}));
  EXPECT_EQ(budget_of(denoiser_graph("steered", model, latent, form)), (Budget{105, 412, 902, 124, 1640}));
}

constexpr uint64_t kMiB = 1 << 20;
const compiler::Options kHalves{.precision = Precision::Half};

Plan plan_of(const checkpoint::Checkpoint& model, std::string_view preset, const Request& request = {},
             const Allowance& allowance = {}) {
  std::vector<Message> messages;
  const Settings settings = resolve(request, model.spec, messages);
  const target::Target target = target::find_preset(preset).value();
  Plan plan;
  Task planning = make_plan({model, target, kHalves, settings, request.count, allowance}, plan);
  while (!planning.advance()) continue;
  return plan;
}

/// Distinct kernels, the denoiser's launches in a step, the decoder's launches, and planned mebibytes.
std::array<uint64_t, 4> gpu_budget_of(Plan plan) {
  std::set<Hash> kernels;
  for (const Stage* stage : plan.stages()) {
    for (const kernel::Kernel& kernel : stage->compilation.kernels) kernels.insert(fingerprint(kernel));
  }
  const auto launches = [](const Stage& stage) {
    uint64_t count = 0;
    for (const runtime::Operation& operation : stage.program().operations) {
      count += operation.rate == Rate::Step ? operation.launches.size() : 0;
    }
    return count;
  };
  return {kernels.size(), launches(plan.denoiser()), launches(plan.decoder), plan.residence.peak_bytes / kMiB};
}

TEST_F(FullSize, Sd15OnGpus) {
  const checkpoint::Checkpoint model = open("sd15");
  const std::array on_cuda = gpu_budget_of(plan_of(model, "cuda:sm_90"));
  EXPECT_THAT(on_cuda, ElementsAre(155, 523, 132, 2292));
  EXPECT_LT(on_cuda.back(), 3 * 1024);
  EXPECT_THAT(gpu_budget_of(plan_of(model, "vulkan")), ElementsAre(153, 597, 155, 2656));
}

TEST_F(FullSize, SdxlOnGpus) {
  const checkpoint::Checkpoint model = open("sdxl");
  EXPECT_THAT(gpu_budget_of(plan_of(model, "cuda:sm_90")), ElementsAre(147, 1068, 132, 7834));
  EXPECT_THAT(gpu_budget_of(plan_of(model, "vulkan")), ElementsAre(148, 1243, 365, 9178));
}

TEST_F(FullSize, SdxlFitsSevenGibibytesByEvictingAlone) {
  const Footprint planned = footprint(open("sdxl"), target::cuda_target(90), {kHalves, 7 * 1024 * kMiB}, {});
  EXPECT_THAT(planned, FieldsAre(Le(7 * 1024 * kMiB), testing::_, 0, true, 1));
}

TEST_F(FullSize, SdxlFitsAFourGigabyteCardByStreaming) {
  const checkpoint::Checkpoint model = open("sdxl");
  for (const auto& [preset, streamed_mebibytes] : {std::pair("cuda:sm_75", 1833), std::pair("vulkan", 2058)}) {
    const Plan plan = plan_of(model, preset, {}, Allowance::of_gpu(3584 * kMiB));
    EXPECT_LE(plan.residence.peak_bytes, 3360 * kMiB) << preset;
    EXPECT_EQ(plan.residence.weights[kDenoiser].streamed_bytes / kMiB, streamed_mebibytes) << preset;
    EXPECT_EQ(plan.decoder.tile, (Shape{1, 128, 128, 4})) << preset;
  }
}

TEST_F(FullSize, SdxlWithAControlNetAndTheRefinerFitsEightGibibytesOfVulkan) {
  const checkpoint::Checkpoint model = open("sdxl");
  const Networks networks{.controls = {open_controlnet("sdxl-controlnet", model)}, .refiner = open("sdxl-refiner")};
  const raster::Image photo = raster::Image::filled(1024, 1024, raster::kGrey);
  const Request request{.init_image = photo, .controls = {{.image = photo}}, .refiner = Refiner{}};
  std::vector<Message> messages;
  const Settings settings = resolve(request, model.spec, messages);
  const target::Target target = target::find_preset("vulkan:f16").value();
  Plan plan;
  Task planning = make_plan({model,
                             target,
                             kHalves,
                             settings,
                             1,
                             {.max_memory = 8192 * kMiB},
                             passes_of(request, settings, model, networks),
                             networks},
                            plan);
  while (!planning.advance()) continue;
  EXPECT_EQ(plan.residence.peak_bytes / kMiB, 7922);
  EXPECT_EQ(plan.residence.weights[kDenoiser].streamed_bytes / kMiB, 0);
  EXPECT_THAT(plan.messages, testing::SizeIs(1));
}

struct MultiplyAdds {
  double all = 0;
  double on_atoms = 0;

  /// Runs the stage's steps so many times, and the rest once.
  void add(const Stage& stage, int steps) {
    for (const runtime::Operation& operation : stage.program().operations) {
      for (const runtime::Launch& launch : operation.launches) {
        const std::vector<kernel::Instruction>& code = stage.compilation.kernels[launch.kernel].instructions;
        const auto count = static_cast<double>(launch.multiply_adds * (operation.rate == Rate::Step ? steps : 1));
        all += count;
        on_atoms += std::ranges::count(code, kernel::Op::MatrixMultiplyAdd, &kernel::Instruction::op) > 0 ? count : 0;
      }
    }
  }
};

TEST_F(FullSize, AtomsCarryNineTenthsOfSd15) {
  const checkpoint::Checkpoint model = open("sd15");
  int presets = 0;
  for (const target::Target& target : target::gpu_presets()) {
    if (target.atoms.empty()) continue;
    Plan plan = plan_of(model, target.name);
    MultiplyAdds sums;
    sums.add(plan.denoiser(), 20);
    EXPECT_NEAR(sums.all, 20 * 790e9, 20 * 15e9) << target.name;
    EXPECT_GE(sums.on_atoms / sums.all, 0.9) << target.name;
    sums.add(plan.texts[kTextEncoders], 2);
    sums.add(plan.decoder, 1);
    EXPECT_GE(sums.on_atoms / sums.all, 0.9) << target.name;
    ++presets;
  }
  EXPECT_EQ(presets, 9);
}

// These two are too slow for every run: `make release-check-plans`.
TEST_F(FullSize, DISABLED_EveryModelPlansForEveryGpu) {
  for (const char* name : {"sd15", "sd21", "sdxl"}) {
    const checkpoint::Checkpoint model = open(name);
    for (const target::Target& target : target::gpu_presets()) {
      std::cout << name << " on " << target.name << ", in MiB:";
      for (const int64_t side : {512, 768, 1024}) {
        const Footprint planned = footprint(model, target, {kHalves}, {.width = side, .height = side});
        EXPECT_EQ(planned.tiles, 1);
        std::cout << ' ' << planned.bytes / kMiB;
      }
      std::cout << '\n';
    }
  }
}

TEST_F(FullSize, DISABLED_EveryModelsPackageServesAnyRequest) {
  const Request requests[] = {{.width = 1024, .height = 1024},
                              {.width = 520, .height = 328, .guidance = 1, .clip_skip = 5, .count = 5, .batch_size = 3},
                              {.width = 24, .height = 32, .count = 2, .batch_size = 2}};
  for (const char* name : {"sd15", "sd21", "sdxl"}) {
    const checkpoint::Checkpoint model = open(name);
    for (const char* preset : {"cuda:sm_86", "vulkan"}) {
      std::set<Hash> packaged;
      for (const kernel::Kernel& kernel : every_kernel(model, target::find_preset(preset).value(), kHalves)) {
        packaged.insert(fingerprint(kernel));
      }
      for (const Request& request : requests) {
        Plan plan = plan_of(model, preset, request);
        for (const Stage* stage : plan.stages()) {
          for (const kernel::Kernel& kernel : stage->compilation.kernels) {
            EXPECT_TRUE(packaged.contains(fingerprint(kernel))) << name << " on " << preset << ": " << kernel.name;
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace sfumato::pipeline
