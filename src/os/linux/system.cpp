#include "os/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdio>

#include "os/child.h"
#include "os/environment.h"

namespace sfumato::os {

namespace fs = std::filesystem;

std::optional<fs::path> user_cache_folder() {
  // The XDG specification says to ignore a relative path.
  if (const auto base = environment_variable("XDG_CACHE_HOME"); base && fs::path(*base).is_absolute()) return *base;
  const auto home = home_directory();
  return home ? std::optional(*home / ".cache") : std::nullopt;
}

fs::path own_program() { return "/proc/self/exe"; }

std::optional<fs::path> program_directory() {
  std::error_code error;
  const fs::path program = fs::read_symlink(own_program(), error);
  if (error) return std::nullopt;
  return program.parent_path();
}

std::optional<fs::path> own_library() {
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
  return weakly_canonical(folder.data() / fs::path(module->l_name).filename(), ignored);
}

bool exchange_names(const fs::path& one, const fs::path& other) {
  return renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0;
}

bool says_absent(std::string_view error, std::string_view name) {
  // A missing dependency gives the same reason, but under its own name.
  return error.starts_with(std::string(name) + ": cannot open shared object file");
}

void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

}  // namespace sfumato::os
