#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/destination.h"
#include "api/inputs.h"
#include "api/session.h"

namespace sfumato::api {

struct SavedImage {
  std::filesystem::path path;
  uint64_t seed = 0;
};

struct Generated {
  Report report;
  std::vector<SavedImage> images;
  /// The seeds of the images that the safety checker objected to, which are not saved.
  std::vector<uint64_t> flagged;
  /// As in their text.
  std::optional<std::string> model_hash;
  /// For a front end that repeats an image: what `adopt_files` returned.
  std::vector<std::string> unhonoured;
};

/// The other files of a request.
struct Filing {
  PictureFiles pictures;
  /// Any more that it came from, which no output may replace.
  std::vector<std::filesystem::path> sources;
  /// From 1 to 100, for JPEG and WebP.
  std::optional<int64_t> quality;
  /// Each preview replaces the last in this file.
  std::filesystem::path preview;
};

/// Fails if a picture would replace any file that the request reads.
void check_inputs_spared(const Destination& destination, Options options, Request request, const Filing& filing);

/// From a model's path to picture files that say how they were made, at `output` as a Destination takes it. If it
/// fails part of the way, the files that `saved` has been told of are whole, and there are no others but the preview.
Generated generate_files(const Options& options, const Request& request, const std::filesystem::path& output,
                         const Listener& listener, const std::function<void(const SavedImage&)>& saved,
                         const Facilities& facilities = all_facilities(), const Filing& filing = {});

}  // namespace sfumato::api
