#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

// What the shared code of this folder needs from each system's own. Internal to this folder.
namespace sfumato::os {

/// Where programs keep their caches, for this user.
std::optional<std::filesystem::path> user_cache_folder();

/// A path that starts this same program.
std::filesystem::path own_program();
/// The shared library that holds this code, with links followed. Nothing if a program holds it.
std::optional<std::filesystem::path> own_library();

/// Swaps two names in one step. False if the system or the file system cannot.
bool exchange_names(const std::filesystem::path& one, const std::filesystem::path& other);

/// Whether `error`, from `dlopen`, says only that there is no library of that name.
bool says_absent(std::string_view error, std::string_view name);

/// Whether `ask_for_tiles` can succeed.
bool system_offers_tiles();

[[noreturn]] void fail_out_of_memory(uint64_t bytes);

}  // namespace sfumato::os
