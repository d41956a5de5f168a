#pragma once

#include "toolchain/translator.h"

namespace sfumato::toolchain {

/// Its binaries hold Metal Shading Language as text, which macOS compiles, and caches, when the device loads them.
std::unique_ptr<Translator> make_msl_translator(const target::Target& target);

}  // namespace sfumato::toolchain
