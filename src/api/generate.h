#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "api/session.h"

namespace sfumato::api {

struct SavedImage {
  std::filesystem::path path;
  uint64_t seed = 0;
};

struct Generated {
  Report report;
  std::vector<SavedImage> images;
};

/// From a model's path to PNG files that say how they were made, at `output` as a Destination takes it. If it fails
/// part of the way, the files that `saved` has been told of are whole, and there are no others.
Generated generate_files(const Options& options, const Request& request, const std::filesystem::path& output,
                         const Listener& listener, const std::function<void(const SavedImage&)>& saved,
                         const Facilities& facilities = all_facilities());

}  // namespace sfumato::api
