#pragma once

#include <filesystem>

#include "api/facilities.h"
#include "package/manifest.h"

namespace sfumato::api {

struct Built {
  std::filesystem::path folder;
  package::Manifest manifest;
  int kernels_compiled = 0;
  int kernels_cached = 0;
  double seconds = 0;
};

/// Writes a package, whole or not at all. It is for `options.device.target`, which needs no such device, or else for
/// the device that the options choose here. `folder` must be new or empty, or hold just a package, which is replaced.
Built build_package(const Options& options, const std::filesystem::path& folder, const Listener& listener = {},
                    const Facilities& facilities = all_facilities());

}  // namespace sfumato::api
