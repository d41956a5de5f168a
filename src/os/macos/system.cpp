#include "os/system.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <sys/event.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "os/child.h"
#include "os/environment.h"
#include "os/graphics.h"
#include "os/posix/retrying.h"

namespace sfumato::os {

namespace fs = std::filesystem;

std::optional<fs::path> user_cache_folder() {
  const auto home = home_directory();
  return home ? std::optional(*home / "Library/Caches") : std::nullopt;
}

fs::path own_program() {
  uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::string path(size, '\0');
  _NSGetExecutablePath(path.data(), &size);
  return path.c_str();
}

std::optional<fs::path> program_directory() {
  std::error_code error;
  const fs::path program = fs::canonical(own_program(), error);
  return error ? std::nullopt : std::optional(program.parent_path());
}

std::optional<fs::path> own_library() {
  Dl_info symbol{};
  if (dladdr(reinterpret_cast<void*>(&own_library), &symbol) == 0) return std::nullopt;
  if (static_cast<const mach_header*>(symbol.dli_fbase)->filetype == MH_EXECUTE) return std::nullopt;
  std::error_code ignored;
  return fs::weakly_canonical(symbol.dli_fname, ignored);
}

bool exchange_names(const fs::path& one, const fs::path& other) {
  return renamex_np(one.c_str(), other.c_str(), RENAME_SWAP) == 0;
}

bool says_absent(std::string_view error, std::string_view /*name*/) {
  // dyld lists each place that it tried, and most lack the file even when one has it.
  const auto says = [&](std::string_view words) { return error.find(words) != std::string_view::npos; };
  return says("no such file") && !says("Library not loaded") && !says("incompatible architecture") &&
         !says("signature");
}

void end_with_parent() {
  std::thread([parent = getppid()] {
    struct kevent exit{};
    EV_SET(&exit, parent, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, nullptr);
    const int queue = kqueue();
    if (retrying([&] { return kevent(queue, &exit, 1, &exit, 1, nullptr); }) > 0) kill(getpid(), SIGKILL);
  }).detach();
}

// Metal finds a Mac's GPU unasked, and the other back ends would only reach it through Metal.
Graphics find_graphics(const fs::path& /*root*/) { return {}; }

void quieten_graphics_drivers() {}

}  // namespace sfumato::os
