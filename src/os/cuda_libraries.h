#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "os/library.h"

// Where NVIDIA's libraries get installed.
namespace sfumato::os {

/// What their files are called on this system.
std::string cuda_driver_name();
std::string nvrtc_name(int major);

/// `problem` is as for `Library::open_first`.
std::optional<Library> open_cuda_driver(std::string& problem);

/// The newest CUDA that the driver can run, as 12040 for 12.4. Nothing without a driver.
std::optional<int> cuda_driver_version();

/// Each copy of NVRTC of that major version that a CUDA toolkit, conda or pip has installed.
std::vector<std::filesystem::path> installed_nvrtcs(int major);
/// Its bare name for the system to look up, then each of those once.
std::vector<std::string> nvrtc_candidates(int major);

/// Like `Library::open_first`, for one candidate. It also loads the library that NVRTC will look for by name.
std::optional<Library> open_nvrtc(const std::string& candidate, std::string& problem);

}  // namespace sfumato::os
