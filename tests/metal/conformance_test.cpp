// The real printer and device, on the stand-in Mac, and on a real one if this is one.

#include "support/conformance.h"

#include "base/error.h"
#include "metal/test_mac.h"
#include "runtime/gpu_binary.h"

namespace sfumato::test {
namespace {

/// Tells the stand-in of kernels before they are loaded, so that it compiles all of a test's at once.
class Forewarning final : public kernel::Toolchain {
 public:
  explicit Forewarning(std::unique_ptr<kernel::Toolchain> toolchain) : toolchain_(std::move(toolchain)) {}

  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> kernels) override {
    std::vector<kernel::Binary> binaries = toolchain_->build(kernels);
    for (const kernel::Binary& binary : binaries) {
      const std::span<const std::byte> code = runtime::read_gpu_binary(binary).code;
      mac::expect_kernel({reinterpret_cast<const char*>(code.data()), code.size()});
    }
    return binaries;
  }
  Counts counts() const override { return toolchain_->counts(); }

 private:
  std::unique_ptr<kernel::Toolchain> toolchain_;
};

Subject emulated(std::string name, const mac::GpuModel& model, Precision precision, int random_rounds) {
  const auto open = [model] {
    Backend backend = compiled_backend(open_metal(model));
    backend.toolchain = std::make_unique<Forewarning>(std::move(backend.toolchain));
    return backend;
  };
  return {.name = std::move(name), .open = open, .precision = precision, .random_rounds = random_rounds};
}

Subject real(std::string name, Precision precision) {
  const auto obstacle = []() -> std::string {
    use_system_metal();
    try {
      metal_gpus();
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  const auto open = [] {
    const devices::Gpu gpu = metal_gpus().front();
    return compiled_backend(gpu.open(gpu.target));
  };
  return {.name = std::move(name), .open = open, .obstacle = obstacle, .needs_hardware = true, .precision = precision};
}

INSTANTIATE_TEST_SUITE_P(, Conformance,
                         testing::Values(emulated("emulated Apple f16", {}, Precision::Half, 2),
                                         emulated("emulated Apple f32", {}, Precision::Single, 1),
                                         emulated("emulated Radeon f16", radeon(), Precision::Half, 1),
                                         real("real f16", Precision::Half), real("real f32", Precision::Single)),
                         subject_name);

}  // namespace
}  // namespace sfumato::test
