#include "os/cuda_libraries.h"

#include <algorithm>

#include "os/search.h"

namespace sfumato::os {

namespace fs = std::filesystem;

std::optional<int> cuda_driver_version() {
  std::string problem;
  const std::optional<Library> driver = open_cuda_driver(problem);
  int (*get_version)(int*) = nullptr;
  int version = 0;
  if (!driver || !driver->bind("cuDriverGetVersion", get_version) || get_version(&version) != 0) return std::nullopt;
  return version;
}

std::vector<std::string> nvrtc_candidates(int major) {
  std::vector<std::string> candidates{nvrtc_name(major)};
  for (const fs::path& file : installed_nvrtcs(major)) {
    std::error_code error;
    const std::string real = fs::canonical(file, error).string();
    if (!error && std::ranges::count(candidates, real) == 0) candidates.push_back(real);
  }
  return candidates;
}

std::optional<Library> open_nvrtc(const std::string& candidate, std::string& problem) {
  std::optional<Library> nvrtc = Library::open_first({candidate}, problem);
  const fs::path folder = fs::path(candidate).parent_path();
  if (!nvrtc || folder.empty()) return nvrtc;
  Paths builtins;
  add_matches(folder, "*nvrtc-builtins*.*", builtins);
  std::string ignored;
  for (const fs::path& file : builtins) Library::open_first({file.string()}, ignored);
  return nvrtc;
}

}  // namespace sfumato::os
