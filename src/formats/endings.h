#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/ascii.h"

namespace sfumato::formats {

/// How the names of tensor files end. Of files that differ only in these, the first is preferred.
inline constexpr auto kTensorEndings =
    std::to_array<std::string_view>({".safetensors", ".sft", ".pt", ".ckpt", ".pth", ".bin", ".gguf"});

/// An index into those, or their number if it has none. Letter case is ignored.
inline size_t ending_of(std::string_view path) {
  const std::string lower = ascii_lower(std::string(path));
  return std::ranges::find_if(kTensorEndings, [&](std::string_view each) { return lower.ends_with(each); }) -
         kTensorEndings.begin();
}

inline bool names_tensor_file(std::string_view path) { return ending_of(path) < kTensorEndings.size(); }

}  // namespace sfumato::formats
