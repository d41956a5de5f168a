#include "os/environment.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace sfumato::os {
namespace {

/// The shared library that holds this code, with links followed. Nothing if a program holds it.
std::optional<std::filesystem::path> own_library() {
  Dl_info symbol{};
  link_map* module = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&own_library), &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) ==
          0 ||
      *module->l_name == '\0') {
    return std::nullopt;
  }
  // Its name may be relative to a folder that the process has since left, but the loader remembers which.
  std::array<char, PATH_MAX> folder{};
  if (dlinfo(module, RTLD_DI_ORIGIN, folder.data()) != 0) return std::nullopt;
  std::error_code ignored;
  return weakly_canonical(folder.data() / std::filesystem::path(module->l_name).filename(), ignored);
}

}  // namespace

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
