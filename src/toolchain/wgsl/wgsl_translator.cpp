#include "toolchain/wgsl/wgsl_translator.h"

#include "codegen/wgsl.h"

namespace sfumato::toolchain {
namespace {

class WgslTranslator final : public Translator {
 public:
  std::string identity() const override { return "wgsl"; }
  std::string extension() const override { return ".wgsl"; }
  std::string source(const kernel::Kernel& kernel) const override { return codegen::write_wgsl(kernel); }
  kernel::Binary compile(const kernel::Kernel& kernel) const override {
    const std::string text = source(kernel);
    return gpu_binary(kernel, std::as_bytes(std::span(text)));
  }
};

}  // namespace

std::unique_ptr<Translator> make_wgsl_translator(const target::Target& /*target*/) {
  return std::make_unique<WgslTranslator>();
}

}  // namespace sfumato::toolchain
