// Compiles every kernel that the published architectures can ask for, for a build that has no compiler.

#include <fmt/core.h>

#include <cstdio>
#include <mutex>
#include <set>

#include "api/host_files.h"
#include "api/kernel_stores.h"
#include "api/locate.h"
#include "api/model_files.h"
#include "base/error.h"
#include "compiler/peak.h"
#include "memory_files.h"
#include "os/file.h"
#include "os/thread_pool.h"
#include "package/kernels.h"
#include "pipeline/ahead_of_time.h"
#include "seeded_architecture.h"
#include "selftest/cases.h"
#include "toolchain/toolchain.h"

namespace {

using namespace sfumato;
using api::KernelStores;
using checkpoint::Checkpoint;

/// Only their headers are read.
std::vector<Checkpoint> open_models() {
  std::vector<Checkpoint> models{checkpoint::open(api::HostFiles(), api::locate("demo", hub::Parts::All, {}))};
  seeded::SeededFiles files;
  for (const seeded::Architecture& architecture : seeded::architectures()) {
    const std::string& name = architecture.name;
    if (name.starts_with("small") || architecture.is_controlnet()) continue;
    files.add_folder(name, name);
    if (name == "sd15") files.add_folder(name, "safety-checker");
    models.push_back(checkpoint::open(files, name));
  }
  return models;
}

std::vector<kernel::Kernel> kernels_for(std::span<const Checkpoint> models, const target::Target& target,
                                        Workers& workers) {
  const Precision precision = target.is_gpu() ? Precision::Half : Precision::Single;
  std::vector<kernel::Kernel> all{compiler::peak_kernel(target, precision)};
  std::set<Hash> known;
  std::mutex mutex;
  const auto add = [&](const std::vector<kernel::Kernel>& kernels) {
    const std::lock_guard lock(mutex);
    for (const kernel::Kernel& kernel : kernels) {
      if (known.insert(fingerprint(kernel)).second) all.push_back(kernel);
    }
  };
  workers.for_each(std::ssize(models), [&](int64_t index, int /*worker*/) {
    add(pipeline::every_kernel(models[index], target, {.weights = KernelStores::kWeights, .precision = precision}));
  });
  if (!target.is_gpu()) return all;
  // The self-test runs before it is settled that the weights are to be a store's.
  for (const std::optional<DType> weights : {std::optional<DType>(), std::optional(KernelStores::kWeights)}) {
    const selftest::Cases cases(target, precision, weights, /*for_every_size=*/true);
    for (const compiler::Compilation& compilation : cases.compilations) add(compilation.kernels);
  }
  return all;
}

void run(std::span<const char* const> arguments) {
  if (arguments.size() < 2) fail(Fault::Input, "Usage: fill_kernel_stores FOLDER TARGET...");
  std::filesystem::create_directories(arguments[0]);
  const KernelStores stores(arguments[0]);
  const std::vector<Checkpoint> models = open_models();
  os::ThreadPool workers(os::usable_cores());
  for (const char* name : arguments.subspan(1)) {
    const std::optional<target::Target> target = target::find_preset(name);
    if (!target) fail(Fault::Input, "There is no target '{}'.", name);
    const std::vector<kernel::Kernel> kernels = kernels_for(models, *target, workers);
    const auto binaries = toolchain::open_toolchain(*target, workers, {.cache = api::kernel_cache()})->build(kernels);
    os::AtomicFile file(stores.file_for(*target));
    package::write_kernels(kernels, binaries, [&](std::span<const std::byte> bytes) { file.write(bytes); });
    file.commit();
    fmt::print("{}: {} kernels\n", name, kernels.size());
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
