#include "os/environment.h"

#include "os/system.h"

namespace sfumato::os {

std::optional<std::filesystem::path> cache_directory() {
  if (const auto chosen = environment_variable("SFUMATO_CACHE")) return *chosen;
  const auto base = user_cache_folder();
  return base ? std::optional(*base / "sfumato") : std::nullopt;
}

std::optional<std::filesystem::path> installation_prefix() {
  if (const auto library = own_library()) {
    const std::filesystem::path above = library->parent_path().parent_path();
    // Debian has a folder for each architecture, such as lib/x86_64-linux-gnu.
    const bool is_multiarch = library->parent_path().filename().string().find("-linux-") != std::string::npos;
    return is_multiarch ? above.parent_path() : above;
  }
  const auto programs = program_directory();
  return programs ? std::optional(programs->parent_path()) : std::nullopt;
}

}  // namespace sfumato::os
