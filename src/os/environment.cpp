#include "os/environment.h"

#include <cstdlib>

namespace sfumato::os {

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::filesystem::path> cache_directory() {
  using std::filesystem::path;
  if (const auto chosen = environment_variable("SFUMATO_CACHE")) return path(*chosen);
  // The XDG specification says to ignore a relative path.
  if (const auto base = environment_variable("XDG_CACHE_HOME"); base && path(*base).is_absolute()) {
    return path(*base) / "sfumato";
  }
  if (const auto home = environment_variable("HOME")) return path(*home) / ".cache" / "sfumato";
  return std::nullopt;
}

std::optional<std::filesystem::path> program_directory() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return std::nullopt;
  return program.parent_path();
}

}  // namespace sfumato::os
