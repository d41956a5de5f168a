#include "toolchain/msl/msl_translator.h"

#include "codegen/msl.h"

namespace sfumato::toolchain {
namespace {

class MslTranslator final : public Translator {
 public:
  std::string identity() const override { return "MSL"; }
  std::string extension() const override { return ".metal"; }
  std::string source(const kernel::Kernel& kernel) const override { return codegen::print_msl(kernel); }
  kernel::Binary compile(const kernel::Kernel& kernel) const override {
    const std::string text = source(kernel);
    return gpu_binary(kernel, std::as_bytes(std::span(text)));
  }
};

}  // namespace

std::unique_ptr<Translator> make_msl_translator(const target::Target& /*target*/) {
  return std::make_unique<MslTranslator>();
}

}  // namespace sfumato::toolchain
