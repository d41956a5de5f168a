#pragma once

#include <filesystem>
#include <vector>

#include "api/types.h"
#include "target/target.h"

namespace sfumato::api {

/// What a package for the target takes from this installation: the runner, its licences and any library that it loads.
/// None, with a note, if the target's machines could not run this machine's programs.
std::vector<std::filesystem::path> runner_files(const target::Target& target, const Listener& listener);

}  // namespace sfumato::api
