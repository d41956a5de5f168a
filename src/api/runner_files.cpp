#include "api/runner_files.h"

#include "base/error.h"
#include "os/environment.h"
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
  std::vector<fs::path> files{programs / package::kRunnerName, prefix / "share/sfumato/runner-licenses.txt"};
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
