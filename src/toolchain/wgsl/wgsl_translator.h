#pragma once

#include <memory>

#include "toolchain/translator.h"

namespace sfumato::toolchain {

/// WebGPU takes source text, so a binary is that, and no outside compiler is needed.
std::unique_ptr<Translator> make_wgsl_translator(const target::Target& target);

}  // namespace sfumato::toolchain
