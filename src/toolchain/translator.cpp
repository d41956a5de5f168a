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

std::unique_ptr<Translator> make_translator(const target::Target& target) {
#ifdef SFUMATO_HAS_GLSLANG
  if (target.architecture == target::Architecture::Vulkan) return make_glslang_translator(target);
#endif
#ifdef SFUMATO_HAS_LLVM
  if (!target.is_gpu()) return std::make_unique<LlvmBackend>(target);
#endif
#ifdef SFUMATO_HAS_MSL
  if (target.architecture == target::Architecture::Metal) return make_msl_translator(target);
#endif
#ifdef SFUMATO_HAS_NVRTC
  if (target.architecture == target::Architecture::Cuda) return make_nvrtc_translator(target);
#endif
#ifdef SFUMATO_HAS_WGSL
  if (target.architecture == target::Architecture::WebGpu) return make_wgsl_translator(target);
#endif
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
