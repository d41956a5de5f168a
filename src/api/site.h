#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "api/types.h"
#include "package/manifest.h"

// A site is a package for WebGPU with the page beside it, and a package in a subfolder for each further model.
// docs/browser.md defines its manifest.
namespace sfumato::api {

inline constexpr const char* kSiteManifestName = "sfumato-site.json";
/// Raise it when an earlier page would misread a new manifest.
inline constexpr int kSiteFormatVersion = 1;
/// Within what the common free hosts allow for a file, and little to lose when a download fails.
inline constexpr uint64_t kShardBytes = uint64_t{16} << 20;

/// The page, the module and the core, as installed. None if this Sfumato was built without them.
std::vector<std::filesystem::path> page_files();

/// Where model number `index` goes, from the site's folder. Empty for the first.
std::string subfolder_for(size_t index);

/// For packages that have been written to those subfolders of `site`. It reads them, to hash them.
std::string site_manifest(const std::filesystem::path& site, std::span<const package::Manifest> packages,
                          const Listener& listener);

}  // namespace sfumato::api
