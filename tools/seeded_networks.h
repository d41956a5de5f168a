#pragma once

#include "seeded_architecture.h"

namespace sfumato::seeded {

/// Not a model, but something that goes with one.
struct Network {
  std::string name;
  /// One with no original name is left out of a single file.
  std::vector<Weight> weights;
  std::string file_in_folder;
  std::map<std::string, std::string> configs;
};

/// Null if there is none of that name.
const Network* find_network(std::string_view name);

}  // namespace sfumato::seeded
