#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace sfumato::os {

/// An empty variable counts as unset.
std::optional<std::string> environment_variable(const std::string& name);

/// SFUMATO_CACHE, or else `sfumato` in the platform's cache folder. It may not exist yet, or be writable.
/// Nothing if the user has no home.
std::optional<std::filesystem::path> cache_directory();

}  // namespace sfumato::os
