#include "toolchain/glslang/glslang_translator.h"

#include "base/error.h"
#include "codegen/glsl.h"
#include "codegen/gpu_binary.h"
#include "toolchain/glslang/glslang.h"

namespace sfumato::toolchain {
namespace {

class GlslangTranslator final : public Translator {
 public:
  explicit GlslangTranslator(const Glslang& glslang) : glslang_(glslang) {}

  std::string identity() const override { return "glslang " + glslang_.version(); }
  std::string extension() const override { return ".comp"; }
  std::string source(const kernel::Kernel& kernel) const override { return codegen::print_glsl(kernel); }

  kernel::Binary compile(const kernel::Kernel& kernel) const override {
    const std::vector<uint32_t> words = glslang_.compile(source(kernel), kernel.name);
    return codegen::gpu_binary(kernel, std::as_bytes(std::span(words)));
  }

 private:
  const Glslang& glslang_;
};

}  // namespace

std::unique_ptr<Translator> make_glslang_translator(const target::Target& target) {
  if (target.atoms.empty()) return std::make_unique<GlslangTranslator>(Glslang::linked());
  if (!glslang_has_matrices()) {
    fail(Fault::Environment,
         "{} has cooperative matrices, which glslang {} cannot compile, and {} could not be loaded. Use the target "
         "vulkan:f16, or run `scripts/setup.sh gpu` and build Sfumato again.",
         target.name, Glslang::linked().version(), Glslang::kNewerLibrary);
  }
  return std::make_unique<GlslangTranslator>(*Glslang::with_matrices());
}

bool glslang_has_matrices() { return Glslang::with_matrices() != nullptr; }

}  // namespace sfumato::toolchain
