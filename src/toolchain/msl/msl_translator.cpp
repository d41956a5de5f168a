#include "toolchain/msl/msl_translator.h"

#include "codegen/msl.h"
#include "toolchain/text_translator.h"

namespace sfumato::toolchain {

std::unique_ptr<Translator> make_msl_translator(const target::Target& /*target*/) {
  return std::make_unique<TextTranslator>("MSL", ".metal", codegen::print_msl);
}

}  // namespace sfumato::toolchain
