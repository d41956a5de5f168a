#include "os/cuda_libraries.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "os/environment.h"
#include "os/search.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;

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
  return Library::open_first({cuda_driver_name(), "/usr/lib/wsl/lib/libcuda.so.1",
                              "/usr/local/nvidia/lib64/libcuda.so.1", "/run/opengl-driver/lib/libcuda.so.1"},
                             problem);
}

std::string cuda_driver_name() { return "libcuda.so.1"; }
std::string nvrtc_name(int major) { return fmt::format("libnvrtc.so.{}", major); }

Paths installed_nvrtcs(int major) {
  const std::string name = nvrtc_name(major);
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
  return files;
}

}  // namespace sfumato::os
