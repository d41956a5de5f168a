#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace sfumato::os {

/// An empty variable counts as unset.
std::optional<std::string> environment_variable(const std::string& name);

/// HOME, or on Windows USERPROFILE.
std::optional<std::filesystem::path> home_directory();

/// SFUMATO_CACHE, or else `sfumato` in the platform's cache folder. It may not exist yet, or be writable.
/// Nothing if the user has no home.
std::optional<std::filesystem::path> cache_directory();

/// The system's bundle of certificate authorities, where it keeps them in a file.
std::optional<std::filesystem::path> certificate_bundle();

/// The folder that holds the running program, with links followed. Nothing if the system does not say.
std::optional<std::filesystem::path> program_directory();

/// The folder that has Sfumato's `bin`, `lib` and `share`, judged from where the program or shared library that holds
/// this code is. Nothing if the system does not say.
std::optional<std::filesystem::path> installation_prefix();

}  // namespace sfumato::os
