#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/leading_number.h"

// Reading Linux's /proc and /sys. Internal to this folder.
namespace sfumato::os {

/// Empty if the file cannot be read.
std::string system_text(const std::filesystem::path& path);

/// The rest of the first line that starts with the word `key`, as in "key 12", "key: 12 kB" or "key : text".
std::optional<std::string_view> field(std::string_view text, std::string_view key);
inline uint64_t number_field(std::string_view text, std::string_view key) {
  return leading_number(field(text, key).value_or("")).value_or(0);
}

/// The folder of every visible cgroup, of version 1 or 2, through which `controller` may limit this process: its
/// own and those above it.
std::vector<std::filesystem::path> enclosing_cgroups(const std::filesystem::path& root, std::string_view controller);

}  // namespace sfumato::os
