#include "toolchain/wgsl/wgsl_translator.h"

#include "codegen/wgsl.h"
#include "toolchain/text_translator.h"

namespace sfumato::toolchain {

std::unique_ptr<Translator> make_wgsl_translator(const target::Target& /*target*/) {
  return std::make_unique<TextTranslator>("wgsl", ".wgsl", codegen::write_wgsl);
}

}  // namespace sfumato::toolchain
