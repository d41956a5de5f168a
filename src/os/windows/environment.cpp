#include "os/environment.h"

#include "os/system.h"
#include "os/windows/win32.h"

namespace sfumato::os {

namespace fs = std::filesystem;

std::optional<std::string> environment_variable(const std::string& name) {
  const std::wstring wide = widen(name);
  std::wstring value(GetEnvironmentVariableW(wide.c_str(), nullptr, 0), L'\0');
  value.resize(GetEnvironmentVariableW(wide.c_str(), value.data(), value.size()));
  return value.empty() ? std::nullopt : std::optional(narrow(value));
}

std::optional<fs::path> home_directory() { return environment_variable("USERPROFILE"); }

std::optional<fs::path> user_cache_folder() { return environment_variable("LOCALAPPDATA"); }

std::optional<fs::path> certificate_bundle() { return std::nullopt; }

fs::path own_program() {
  constexpr size_t kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), path.size()));
  return path;
}

std::optional<fs::path> program_directory() { return own_program().parent_path(); }

// A DLL lies in `bin`, beside the programs.
std::optional<fs::path> own_library() { return std::nullopt; }

bool exchange_names(const fs::path& /*one*/, const fs::path& /*other*/) { return false; }

}  // namespace sfumato::os
