#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "api/facilities.h"
#include "package/manifest.h"

namespace sfumato::api {

struct Built {
  std::filesystem::path folder;
  package::Manifest manifest;
  int kernels_compiled = 0;
  int kernels_cached = 0;
  double seconds = 0;
  /// Whether the folder is also a web site.
  bool is_site = false;
};

/// Writes a package, whole or not at all. It is for `options.device.target`, which needs no such device, or else for
/// the device that the options choose here. `folder` must be new or empty, or hold just a package, which is replaced.
/// A package for WebGPU is also a site, whose page offers `more_models` too, with the same options.
Built build_package(const Options& options, const std::filesystem::path& folder, const Listener& listener = {},
                    const Facilities& facilities = all_facilities(), std::span<const std::string> more_models = {});

}  // namespace sfumato::api
