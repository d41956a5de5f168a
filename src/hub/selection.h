#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/settings.h"
#include "hub/client.h"
#include "hub/hub.h"

namespace sfumato::hub {

inline constexpr const char* kPipelineIndex = "model_index.json";

/// What the choice of files goes by.
struct Offer {
  const Listing& listing;
  /// Whether a listed file needs no download.
  std::function<bool(const std::string& path)> is_cached;
  /// Reads the listed `model_index.json`.
  std::function<formats::Settings()> read_index;
  bool wants_safety_checker = true;
};

/// The files that will be read, with the weights last. Fails if one that cannot be done without is not listed.
std::vector<std::string> select_files(const Name& name, Parts parts, const Offer& offer);
/// The one of those to open, or nothing to open the folder.
std::string file_to_open(const Name& name, Parts parts, const Offer& offer);

}  // namespace sfumato::hub
