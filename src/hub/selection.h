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
};

/// The files that `checkpoint` will read, with the weights last. Fails if one that it cannot do without is not listed.
std::vector<std::string> select_files(const Name& name, Parts parts, const Offer& offer);

}  // namespace sfumato::hub
