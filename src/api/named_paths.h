#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/types.h"
#include "hub/hub.h"

namespace sfumato::api {

/// A setting that holds a path, or a name on the hub.
struct NamedPath {
  std::string_view flag;
  std::string* path = nullptr;
  /// What to fetch for it.
  hub::Parts parts = hub::Parts::Addition;
};

// Those that are given.
std::vector<NamedPath> parts_of(Overrides& overrides);
std::vector<NamedPath> networks_of(Request& request);

}  // namespace sfumato::api
