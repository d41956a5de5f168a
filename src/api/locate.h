#pragma once

#include <string>
#include <string_view>

#include "api/types.h"
#include "hub/hub.h"

namespace sfumato::api {

constexpr std::string_view kDemoModel = "demo";

/// The path that a user's name for a model stands for. `demo` is always the built-in model, and a name on the hub is
/// downloaded if need be; anything else is returned as it is, whether or not it exists.
std::string locate(const std::string& name, hub::Parts parts, const Listener& listener,
                   bool with_safety_checker = true);

/// The same options, with paths for the model and its parts.
Options locate(Options options, const Listener& listener);

/// The same request, with paths for its networks.
Request locate_networks(Request request, const Listener& listener);

}  // namespace sfumato::api
