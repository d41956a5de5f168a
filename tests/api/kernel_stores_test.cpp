#include "api/kernel_stores.h"

#include <gmock/gmock.h>

#include "api/session.h"
#include "api/tune.h"
#include "os/file.h"
#include "package/kernels.h"
#include "pipeline/ahead_of_time.h"
#include "seeded_model.h"
#include "support/fails.h"
#include "support/temp_folder.h"

namespace sfumato::api {
namespace {

using test::Fails;

TEST(KernelStores, GiveADeviceTheBestPresetThatItCanRun) {
  const test::TempFolder folder;
  const KernelStores stores(folder.path());
  for (const char* name : {"cpu-x86-64-v3", "vulkan", "vulkan-f16", "vulkan-matrix"}) {
    folder.write(std::string(name) + ".safetensors", "");
  }
  const auto best = [&](const target::Target& offered) {
    return stores.best_within(offered).value_or(target::Target{}).name;
  };
  EXPECT_EQ(best(*target::find_preset("cpu:x86-64-v4")), "cpu:x86-64-v3");
  EXPECT_EQ(best(*target::find_preset("cpu:x86-64")), "");
  EXPECT_EQ(best(*target::find_preset("cuda:sm_86")), "");
  target::Target gpu = *target::find_preset("vulkan:matrix");
  gpu.name = "vulkan:native";
  EXPECT_EQ(best(gpu), "vulkan:matrix");
  gpu.atoms.clear();
  EXPECT_EQ(best(gpu), "vulkan:f16");
  gpu.stores_halves = false;
  EXPECT_EQ(best(gpu), "vulkan");
}

TEST(KernelStores, DrawACheckpointOfAnyTypeAtAnySizeAndNameWhatTheyLack) {
  const test::TempFolder folder;
  Options options{.model = folder / "model.safetensors", .device = {.device = "cpu"}};
  seeded::write_single_file("small-sd1", options.model, {.dtype = DType::F32});

  const KernelStores stores(folder.path());
  Options halved = options;
  halved.weights = KernelStores::kWeights;
  Session compiling(halved);
  const pipeline::Model& model = compiling.model();
  const target::Target preset = *target::find_preset(model.host.device.target().name);
  const auto kernels = pipeline::every_kernel(model.checkpoint, preset, model.options.compiler);
  os::AtomicFile file(stores.file_for(preset));
  package::write_kernels(kernels, model.host.toolchain.build(kernels), [&](auto bytes) { file.write(bytes); });
  file.commit();

  const Facilities stored{.open_compiler = [&](const auto& target, auto&, const auto&) { return stores.open(target); },
                          .compilable = [&](const auto& target) { return *stores.best_within(target); },
                          .is_stored = [&](const auto& target) { return stores.has(target); }};
  Request request{.prompt = "a red fox", .width = 43, .height = 17, .steps = 2, .seed = 1};
  Session session(options, {}, stored);
  EXPECT_EQ(session.generate(request).kernels_compiled, 0);

  EXPECT_THAT([&] { tune_model(options, request, 1, {}, {}, stored); }, Fails(Fault::Environment, "cannot tune"));
  request.tiny_vae = "taesd.safetensors";
  EXPECT_THAT([&] { session.generate(request); }, Fails(Fault::Environment, "cannot use --taesd"));
  options.weights = DType::Q8;
  EXPECT_THAT([&] { Session(options, {}, stored); }, Fails(Fault::Environment, "cannot use --weights q8"));
}

}  // namespace
}  // namespace sfumato::api
