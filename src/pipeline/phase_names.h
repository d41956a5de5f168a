#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "pipeline/progress.h"

namespace sfumato::pipeline {

/// As the page and the server's clients are told it.
inline std::string_view name_of(Phase phase) {
  // In the order of the enum.
  constexpr std::array kNames{"compile", "load", "probe", "text", "sample", "decode", "encode", "upscale", "check"};
  return kNames.at(static_cast<size_t>(phase));
}

}  // namespace sfumato::pipeline
