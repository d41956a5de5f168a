#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

// Internal to this folder.
namespace sfumato::os {

/// Fails with "cannot `verb` `path`", what the `errno` value `error` means, and what to do about it.
[[noreturn]] void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error);

[[noreturn]] inline void fail_on_file(std::string_view verb, const std::filesystem::path& path, std::error_code error) {
  fail_on_file(verb, path, error.default_error_condition().value());
}

}  // namespace sfumato::os
