#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Looking for what others have installed. Internal to this folder.
namespace sfumato::os {

using Paths = std::vector<std::filesystem::path>;

/// Adds what `pattern` matches under `folder`, last name first, which is roughly the newest version first. In the
/// pattern, `*` stands for any part of a name.
void add_matches(const std::filesystem::path& folder, const std::filesystem::path& pattern, Paths& paths);

/// The folders that a variable lists. Relative ones are left out, so that no code is loaded from wherever the user is.
Paths listed_in(const std::string& variable);

}  // namespace sfumato::os
