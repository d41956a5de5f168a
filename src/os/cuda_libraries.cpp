#include "os/cuda_libraries.h"

#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "os/environment.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Adds what `pattern` matches under `folder`, last name first, which is roughly the newest version first.
void add_matches(const fs::path& folder, const std::string& pattern, Paths& paths) {
  std::string escaped;
  for (const char letter : folder.string()) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  glob_t found{};
  if (glob(fmt::format("{}/{}", escaped, pattern).c_str(), 0, nullptr, &found) == 0) {
    for (size_t index = found.gl_pathc; index-- > 0;) paths.emplace_back(found.gl_pathv[index]);
  }
  globfree(&found);
}

/// The folders that a variable lists. Relative ones are left out, so that no code is loaded from wherever the user is.
Paths listed_in(const std::string& variable) {
  Paths folders;
  std::istringstream list(environment_variable(variable).value_or(""));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) folders.push_back((fs::path(folder) / "").parent_path());
  }
  return folders;
}

/// Folders that may have a `lib`, with those that the user has chosen first.
Paths prefixes() {
  Paths all;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"}) {
    std::ranges::copy(listed_in(variable), std::back_inserter(all));
  }
  for (const fs::path& programs : listed_in("PATH")) {
    // WSL adds Windows' folders, which are slow to search and hold nothing that we could load.
    if (programs.filename() == "bin" && !programs.string().starts_with("/mnt/c/"))
      all.push_back(programs.parent_path());
  }
  for (const fs::path& home : listed_in("HOME")) {
    for (const char* pattern : {".local", ".pyenv/versions/*", "miniforge3", "miniconda3", "anaconda3", "micromamba"}) {
      add_matches(home, pattern, all);
    }
  }
  add_matches("/usr/local", "cuda*", all);
  all.insert(all.end(), {"/opt/cuda", "/opt/conda", "/usr/local", "/usr", "/usr/lib/wsl"});
  return all;
}

}  // namespace

std::optional<Library> open_cuda_driver(std::string& problem) {
  // WSL and some container runtimes mount the driver without telling the loader.
  return Library::open_first({"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1",
                              "/run/opengl-driver/lib/libcuda.so.1"},
                             problem);
}

std::optional<int> cuda_driver_version() {
  std::string problem;
  const std::optional<Library> driver = open_cuda_driver(problem);
  int (*get_version)(int*) = nullptr;
  int version = 0;
  if (!driver || !driver->bind("cuDriverGetVersion", get_version) || get_version(&version) != 0) return std::nullopt;
  return version;
}

std::vector<std::string> nvrtc_candidates(int major) {
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  const std::string in_packages = "nvidia/cu*/lib/" + name;  // `cuda_nvrtc` in CUDA 12, then `cu13`.
  Paths files;
  // The Python package is a prefix too, and its `cuda` extra lies beside it whether or not the environment is active.
  const std::optional<fs::path> own = installation_prefix();
  if (std::error_code ignored; own && fs::exists(*own / "py.typed", ignored)) {
    add_matches(own->parent_path(), in_packages, files);
  }
  for (const fs::path& packages : listed_in("PYTHONPATH")) add_matches(packages, in_packages, files);
  for (const fs::path& prefix : prefixes()) {
    for (const std::string& pattern :
         {"lib*/" + name, "targets/*/lib/" + name, "lib*/python3*/*-packages/" + in_packages}) {
      add_matches(prefix, pattern, files);
    }
  }
  std::vector<std::string> candidates{name};
  for (const fs::path& file : files) {
    std::error_code error;
    const std::string real = fs::canonical(file, error);
    if (!error && std::ranges::count(candidates, real) == 0) candidates.push_back(real);
  }
  return candidates;
}

std::optional<Library> open_nvrtc(const std::string& candidate, std::string& problem) {
  std::optional<Library> nvrtc = Library::open_first({candidate}, problem);
  const fs::path folder = fs::path(candidate).parent_path();
  if (!nvrtc || folder.empty()) return nvrtc;
  Paths builtins;
  add_matches(folder, "libnvrtc-builtins.so.*", builtins);
  std::string ignored;
  for (const fs::path& file : builtins) Library::open_first({file}, ignored);
  return nvrtc;
}

}  // namespace sfumato::os
