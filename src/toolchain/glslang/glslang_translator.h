#pragma once

#include <memory>

#include "toolchain/translator.h"

namespace sfumato::toolchain {

/// Kernels to GLSL, and that to SPIR-V. A target with atoms needs `glslang_has_matrices`.
std::unique_ptr<Translator> make_glslang_translator(const target::Target& target);

/// Whether there is a glslang here that knows cooperative matrices.
bool glslang_has_matrices();

}  // namespace sfumato::toolchain
