#include "os/cuda_libraries.h"

#include <fmt/core.h>

#include "os/search.h"

namespace sfumato::os {

std::string cuda_driver_name() { return "nvcuda.dll"; }
std::string nvrtc_name(int major) { return fmt::format("nvrtc64_{}0_0.dll", major); }

std::optional<Library> open_cuda_driver(std::string& problem) {
  return Library::open_first({cuda_driver_name()}, problem);
}

Paths installed_nvrtcs(int major) {
  Paths prefixes;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PATH"}) {
    for (const auto& folder : listed_in(variable)) prefixes.push_back(folder);
  }
  for (const auto& folder : listed_in("APPDATA")) add_matches(folder, "Python/Python3*/site-packages", prefixes);
  for (const auto& folder : listed_in("LOCALAPPDATA")) add_matches(folder, "Programs/Python/Python3*", prefixes);
  for (const auto& folder : listed_in("ProgramFiles"))
    add_matches(folder, "NVIDIA GPU Computing Toolkit/CUDA/v*", prefixes);

  Paths files;
  for (const auto& prefix : prefixes) {
    Paths folders{prefix};
    for (const char* pattern : {"bin", "Library/bin", "nvidia/cu*/bin", "Lib/site-packages/nvidia/cu*/bin"}) {
      add_matches(prefix, pattern, folders);
    }
    for (const auto& folder : folders) {
      // CUDA 13 has a folder for each processor.
      for (const char* within : {"", "x64/", "x86_64/"}) add_matches(folder, within + nvrtc_name(major), files);
    }
  }
  return files;
}

}  // namespace sfumato::os
