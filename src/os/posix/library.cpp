#include "os/library.h"

#include <dlfcn.h>

#include <string_view>

#include "os/system.h"

namespace sfumato::os {

std::optional<Library> Library::open_first(const std::vector<std::string>& candidates, std::string& problem) {
  for (const std::string& name : candidates) {
    if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(name, handle);
    const std::string_view error = dlerror();
    if (!says_absent(error, name)) problem = error;
  }
  return std::nullopt;
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace sfumato::os
