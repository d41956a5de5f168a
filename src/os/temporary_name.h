#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <random>

// Internal to this folder.
namespace sfumato::os {

/// A hidden name in the same folder, for what is not finished.
inline std::filesystem::path temporary_name_beside(const std::filesystem::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".sfumato-{:08x}{:08x}.part", random(), random());
}

}  // namespace sfumato::os
