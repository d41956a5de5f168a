#include "toolchain/nvrtc/nvrtc_translator.h"

#include "codegen/cuda.h"
#include "codegen/gpu_binary.h"
#include "toolchain/nvrtc/nvrtc.h"

namespace sfumato::toolchain {
namespace {

class NvrtcTranslator final : public Translator {
 public:
  explicit NvrtcTranslator(int level) : level_(level), nvrtc_(Nvrtc::find(level)) {}

  std::string identity() const override { return nvrtc_.description(); }
  std::string extension() const override { return ".cu"; }
  std::string source(const kernel::Kernel& kernel) const override { return codegen::print_cuda(kernel, level_); }
  kernel::Binary compile(const kernel::Kernel& kernel) const override {
    return codegen::gpu_binary(kernel, nvrtc_.compile(kernel.name, source(kernel)).code);
  }

 private:
  const int level_;
  const Nvrtc nvrtc_;
};

}  // namespace

std::unique_ptr<Translator> make_nvrtc_translator(const target::Target& target) {
  return std::make_unique<NvrtcTranslator>(target.level);
}

}  // namespace sfumato::toolchain
