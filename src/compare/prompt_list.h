#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/types.h"

namespace sfumato::compare {

/// A prompt from each line of a text file, as an editor saves it or a spreadsheet saves one column. Blank lines and
/// those that start with "# " are passed over. Fails on a table, on JSON, and if there is no prompt.
std::vector<std::string> read_prompt_list(const std::filesystem::path& path, const api::Listener& listener);

}  // namespace sfumato::compare
