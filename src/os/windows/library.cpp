#include "os/library.h"

#include <fmt/core.h>

#include <system_error>

#include "os/windows/win32.h"

namespace sfumato::os {

std::optional<Library> Library::open_first(const std::vector<std::string>& candidates, std::string& problem) {
  for (const std::string& name : candidates) {
    std::error_code ignored;
    std::filesystem::path path(name);
    const bool is_bare = !path.has_parent_path();
    if (!is_bare) path = absolute(path, ignored).make_preferred();
    // Never in the current folder, which may be full of downloads.
    const DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    if (const HMODULE module = LoadLibraryExW(path.c_str(), nullptr, places)) return Library(name, module);
    const DWORD error = GetLastError();
    if (is_bare ? error != ERROR_MOD_NOT_FOUND : exists(path, ignored)) {
      problem = fmt::format("{}: {}", name, std::system_category().message(error));
    }
  }
  return std::nullopt;
}

void* Library::find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

}  // namespace sfumato::os
