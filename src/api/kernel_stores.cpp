#include "api/kernel_stores.h"

#include <algorithm>

#include "base/error.h"
#include "kernel/kernel.h"
#include "os/file.h"
#include "package/kernels.h"
#include "target/shortfall.h"

namespace sfumato::api {

std::filesystem::path KernelStores::file_for(const target::Target& preset) const {
  std::string name = preset.name;
  std::ranges::replace(name, ':', '-');
  return folder_ / (name + ".safetensors");
}

bool KernelStores::has(const target::Target& preset) const {
  std::error_code ignored;
  return !folder_.empty() && exists(file_for(preset), ignored);
}

std::optional<target::Target> KernelStores::best_within(const target::Target& offered) const {
  std::optional<target::Target> best;
  // Presets are listed from the plainest up.
  for (const target::Target& preset : offered.is_gpu() ? target::gpu_presets() : target::presets()) {
    if (shortfall(preset, offered).empty() && has(preset)) best = preset;
  }
  if (best) best->workers = offered.workers;
  return best;
}

std::unique_ptr<kernel::Toolchain> KernelStores::open(const target::Target& preset) const {
  return std::make_unique<package::StoredKernels>(
      os::open_file(file_for(preset)), [preset](const kernel::Kernel& missing) -> std::unique_ptr<kernel::Toolchain> {
        fail_without_compiler(preset, fmt::format("make the kernel {}", missing.name),
                              "Use a model with the layers of SD 1.x, SD 2.x or SDXL, and --weights f16");
      });
}

void fail_without_compiler(const target::Target& target, std::string_view lack, std::string_view fix) {
  fail(Fault::Environment,
       "this build of Sfumato carries ready-made kernels for {} and no compiler, so it cannot {}. {}; or use --device "
       "cuda, or Sfumato for Linux, which also runs under WSL.",
       target.name, lack, fix);
}

}  // namespace sfumato::api
