#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sfumato::hub {

/// `owner/repo`, or `owner/repo/file.safetensors`. Both parts are safe to use in a path.
struct Name {
  std::string repository;
  /// Within the repository. Empty for the model that the repository holds as a whole.
  std::string file;

  std::string text() const { return file.empty() ? repository : repository + "/" + file; }
};

/// Nothing for what can only be a path, such as `./a/b` or `models/a.safetensors`.
std::optional<Name> parse_name(std::string_view text);

/// Whether a path stays below the folder that it is added to, on any system.
bool is_safe_path(std::string_view path);

/// Whether this is a whole SHA-1 or SHA-256 in lower-case hex, as commits and files are named.
bool is_hash(std::string_view text);

/// Where a repository that was withdrawn lives on.
std::optional<std::string_view> successor_of(std::string_view repository);

}  // namespace sfumato::hub
