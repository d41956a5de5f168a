#pragma once

#include <memory>

#include "toolchain/translator.h"

namespace sfumato::toolchain {

/// Needs NVRTC, but neither a driver nor a GPU.
std::unique_ptr<Translator> make_nvrtc_translator(const target::Target& target);

}  // namespace sfumato::toolchain
