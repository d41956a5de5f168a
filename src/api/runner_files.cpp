#include "api/runner_files.h"

#include <sstream>

#include "base/error.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/processor.h"
#include "package/manifest.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using target::Architecture;

bool runs_our_programs(Architecture architecture) {
#ifndef __APPLE__
  if (architecture == Architecture::Metal) return false;
#endif
  return architecture != (os::x86_level() > 0 ? Architecture::AArch64 : Architecture::X86_64);
}

/// A release that bundles its libraries lists those that the runner needs, a path from the prefix on each line.
void add_bundled_libraries(const fs::path& prefix, std::vector<fs::path>& files) {
  const auto bytes = os::try_read_file(prefix / "share/sfumato/runner-libraries.txt");
  if (!bytes) return;
  std::istringstream list(std::string(reinterpret_cast<const char*>(bytes->data()), bytes->size()));
  for (std::string library; list >> library;) files.push_back(prefix / library);
}

}  // namespace

std::vector<fs::path> runner_files(const target::Target& target, const Listener& listener) {
  if (!runs_our_programs(target.architecture)) {
    listener.tell(Message::Kind::Note,
                  fmt::format("The package gets no runner, since this machine's would not run where {} does. Draw "
                              "there with `sfumato generate -m` or `{} generate -m`.",
                              target.name, package::kRunnerName));
    return {};
  }
  // The build tree and an installed tree are laid out alike.
  const fs::path programs = os::program_directory().value_or("");
  const fs::path prefix = programs.parent_path();
  std::vector<fs::path> files{programs / fmt::format("{}{}", package::kRunnerName, os::kProgramEnding),
                              prefix / "share/sfumato/runner-licenses.txt"};
  add_bundled_libraries(prefix, files);
  std::error_code ignored;
  for (const fs::path& file : files) {
    if (fs::exists(file, ignored)) continue;
    fail(Fault::Environment,
         "{} is missing, and a package needs it. Install Sfumato with `cmake --install` or its Debian package, rather "
         "than copying the program alone.",
         file.string());
  }
  const fs::path wgpu = prefix / "lib/sfumato/libwgpu_native.so";
  if (target.architecture == Architecture::WebGpu && fs::exists(wgpu, ignored)) files.push_back(wgpu);
  return files;
}

}  // namespace sfumato::api
