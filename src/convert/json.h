#pragma once

#include <nlohmann/json.hpp>
#include <string>

// For the files that write configs.
namespace sfumato::convert {

using Json = nlohmann::json;

/// The start of a config of diffusers'. The version is the one whose loaders these files are checked against.
inline Json config_of_class(const std::string& name) {
  return {{"_class_name", name}, {"_diffusers_version", "0.43.0"}};
}

inline std::string text_of(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace sfumato::convert
