#include "toolchain/translator.h"

#include "base/error.h"

#ifdef SFUMATO_HAS_GLSLANG
#include "toolchain/glslang/glslang_translator.h"
#endif
#ifdef SFUMATO_HAS_LLVM
#include "toolchain/llvm/backend.h"
#endif
#ifdef SFUMATO_HAS_MSL
#include "toolchain/msl/msl_translator.h"
#endif
#ifdef SFUMATO_HAS_NVRTC
#include "toolchain/nvrtc/nvrtc_translator.h"
#endif
#ifdef SFUMATO_HAS_WGSL
#include "toolchain/wgsl/wgsl_translator.h"
#endif

namespace sfumato::toolchain {
namespace {

using target::Architecture;
using Make = std::unique_ptr<Translator>(const target::Target&);

/// Null if this build has none.
Make* maker_for(const target::Target& target) {
#ifdef SFUMATO_HAS_GLSLANG
  if (target.architecture == Architecture::Vulkan) return make_glslang_translator;
#endif
#ifdef SFUMATO_HAS_LLVM
  if (!target.is_gpu()) {
    return [](const target::Target& cpu) -> std::unique_ptr<Translator> { return std::make_unique<LlvmBackend>(cpu); };
  }
#endif
#ifdef SFUMATO_HAS_MSL
  if (target.architecture == Architecture::Metal) return make_msl_translator;
#endif
#ifdef SFUMATO_HAS_NVRTC
  if (target.architecture == Architecture::Cuda) return make_nvrtc_translator;
#endif
#ifdef SFUMATO_HAS_WGSL
  if (target.architecture == Architecture::WebGpu) return make_wgsl_translator;
#endif
  return nullptr;
}

}  // namespace

bool has_translator(const target::Target& target) { return maker_for(target) != nullptr; }

std::unique_ptr<Translator> make_translator(const target::Target& target) {
  if (Make* const make = maker_for(target)) return make(target);
  fail(Fault::Environment, "this build of Sfumato has no compiler for {}. docs/install.md says what it needs.",
       target.name);
}

target::Target compilable(target::Target target) {
#ifdef SFUMATO_HAS_GLSLANG
  if (target.architecture == target::Architecture::Vulkan && !target.atoms.empty() && !glslang_has_matrices()) {
    target.atoms.clear();
  }
#endif
  return target;
}

}  // namespace sfumato::toolchain
