// The printed kernels through the real NVRTC, and on a real GPU where there is one.

#include <gmock/gmock.h>

#include <cstdlib>

#include "codegen/cuda.h"
#include "cuda/heavy_ops.h"
#include "devices/gpus.h"
#include "os/cuda_libraries.h"
#include "os/environment.h"
#include "support/conformance.h"
#include "support/fails.h"
#include "support/temp_folder.h"
#include "support/temp_variable.h"
#include "toolchain/nvrtc/nvrtc.h"

namespace sfumato::test {
namespace {

using testing::HasSubstr;
using toolchain::Nvrtc;

std::string problem_of(const std::function<void()>& attempt) {
  try {
    attempt();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

Subject on_gpu(const std::string& name, Precision precision) {
  const auto open = [] {
    const devices::Gpu gpu = devices::find_gpus(target::Architecture::Cuda).front();
    return compiled_backend(gpu.open(gpu.target));
  };
  const auto obstacle = [] { return problem_of([] { devices::find_gpus(target::Architecture::Cuda); }); };
  return {name, open, obstacle, true, precision, 1};
}

INSTANTIATE_TEST_SUITE_P(, Conformance,
                         testing::Values(on_gpu("gpu f16", Precision::Half),
                                         on_gpu("gpu bf16", Precision::HalfAfterNorms),
                                         on_gpu("gpu f32", Precision::Single)),
                         subject_name);

class WithNvrtc : public testing::Test {
 protected:
  void SetUp() override {
    const std::string problem = problem_of([] { Nvrtc::find(86); });
    if (problem.empty()) return;
    ASSERT_NE(os::environment_variable("CI"), "true") << problem;
    GTEST_SKIP() << problem;
  }
};

struct Case {
  std::string op;
  Precision precision = Precision::Half;
};

/// With few multiprocessors, the largest tiles are chosen.
kernel::Kernel heavy_kernel(const Case& each, int level) {
  target::Target target = target::cuda_target(level);
  target.workers = 1;
  const auto kernels = compiler::compile(heavy_op(each.op).graph, target, {.precision = each.precision}).kernels;
  return *std::ranges::find_if(kernels, is_heavy, &kernel::Kernel::name);
}

void expect_no_spills(int level, const kernel::Kernel& kernel) {
  const Nvrtc::Output output = Nvrtc::find(level).compile(kernel.name, codegen::print_cuda(kernel, level));
  EXPECT_TRUE(output.has_no_spills()) << kernel.name << " on sm_" << level << ": " << output.log;
}

TEST_F(WithNvrtc, TheLargestTilesAndEveryHeadDoNotSpill) {
  const std::vector<Case> cases{{"resnet 1 16 320"},
                                {"geglu 256 320 1280"},
                                {"attention 1 256 256 8 40"},
                                {"attention 1 256 256 5 64"},
                                {"attention 1 256 256 8 80"},
                                {"attention 1 256 256 8 160"},
                                {"attention 1 256 256 1 512", Precision::HalfAfterNorms}};
  for (const int level : {75, 86, 89, 90, 120}) {
    for (const Case& each : cases) expect_no_spills(level, heavy_kernel(each, level));
  }
}

TEST_F(WithNvrtc, EveryOtherTemplateCompiles) {
  for (const int level : {75, 90}) {
    for (const char* name : {"activations", "embedding", "ragged_linear", "norms_far_from_zero"}) {
      const compiler::Options options{.precision = level == 75 ? Precision::Half : Precision::HalfAfterNorms};
      for (const kernel::Kernel& kernel :
           compiler::compile(pattern(name).at({2, 3, 5}).graph, target::cuda_target(level), options).kernels) {
        expect_no_spills(level, kernel);
      }
    }
  }
}

TEST_F(WithNvrtc, AGpuNewerThanNvrtcGetsPtxWithTheFastInstructions) {
  const int level = 990;
  const Nvrtc nvrtc = Nvrtc::find(level);
  EXPECT_THAT(nvrtc.description(), HasSubstr("for compute_"));
  const auto code =
      nvrtc.compile("linear", codegen::print_cuda(heavy_kernel({"linear 256 128 128"}, level), level)).code;
  ASSERT_EQ(code.back(), std::byte{0});
  const std::string ptx = reinterpret_cast<const char*>(code.data());
  for (const char* wanted :
       {"mma.sync.aligned.m16n8k16", "ldmatrix.sync.aligned.m8n8.x4", "cp.async.cg", "ld.global.nc"}) {
    EXPECT_THAT(ptx, HasSubstr(wanted));
  }
  for (const char* waste : {"m8n8.x2", ".local"}) EXPECT_THAT(ptx, testing::Not(HasSubstr(waste)));
}

TEST_F(WithNvrtc, OurOwnMistakeComesWithTheLog) {
  EXPECT_THAT([] { Nvrtc::find(86).compile("broken", "__global__ void run() { nonsense(); }"); },
              Fails(Fault::Internal, "\"nonsense\" is undefined"));
}

TEST(FindingNvrtc, LooksWhereToolkitsCondaAndPipPutIt) {
  const TempFolder folder;
  const std::string root = std::filesystem::canonical(folder.path()) / "a [strange] name";
  const TempVariable toolkit("CUDA_HOME", root + "/cuda");
  const TempVariable conda("CONDA_PREFIX", root + "/conda");
  const TempVariable environment("VIRTUAL_ENV", root + "/venv");
  const TempVariable home("HOME", root + "/home");
  const TempVariable programs("PATH", "bin:" + root + "/python/bin/");
  const TempVariable packages("PYTHONPATH", root + "/site");
  for (const auto& [major, place] :
       std::vector<std::pair<int, std::string>>{{12, "cuda/lib64"},
                                                {13, "cuda/targets/x86_64-linux/lib"},
                                                {12, "conda/lib"},
                                                {12, "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"},
                                                {13, "home/.local/lib/python3.11/site-packages/nvidia/cu13/lib"},
                                                {13, "python/lib/python3/dist-packages/nvidia/cu13/lib"},
                                                {13, "site/nvidia/cu13/lib"}}) {
    const std::string file = folder.write(fmt::format("{}/{}/libnvrtc.so.{}", root, place, major), "");
    EXPECT_THAT(os::nvrtc_candidates(major), testing::Contains(file));
    EXPECT_THAT(os::nvrtc_candidates(25 - major), testing::Not(testing::Contains(file)));
  }
}

TEST(FindingNvrtc, SaysWhatIsWrongWithTheOneThatIsNamed) {
  const TempFolder folder;
  for (const auto& [file, cause] :
       std::vector<std::pair<std::string, std::string>>{{folder / "absent.so", "there is no such file. Unset it"},
                                                        {folder.write("damaged.so", "text"), "file too short"},
                                                        {"libm.so.6", "libm.so.6 is not NVRTC 12 or later"}}) {
    const TempVariable named("SFUMATO_NVRTC", file);
    EXPECT_THAT([] { Nvrtc::find(86); }, Fails(Fault::Environment, cause));
  }
}

}  // namespace
}  // namespace sfumato::test
