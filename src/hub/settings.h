#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace sfumato::hub {

struct Settings {
  /// The hub's URL, with no slash at the end.
  std::string endpoint;
  std::filesystem::path cache;
  /// Empty for none.
  std::string token;
  bool offline = false;
  /// Certificate authorities to trust in place of the system's. Empty for none.
  std::string certificates;
  /// How long a server may send nothing.
  std::chrono::seconds timeout{30};
  /// The wait before the first retry. Each later one is twice as long.
  std::chrono::milliseconds first_wait{500};
  /// Whether a pipeline comes with its safety checker.
  bool wants_safety_checker = true;
};

/// From the variables and the token file that huggingface_hub reads.
Settings settings_from_environment();

}  // namespace sfumato::hub
