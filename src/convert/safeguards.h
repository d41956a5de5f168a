#pragma once

#include <filesystem>
#include <string_view>

// What a conversion must not destroy. Each function fails, saying why, and changes nothing.
namespace sfumato::convert {

/// If `output`, by any name or link, is `input`, is inside it, holds it, or is a file that belongs with it. `flag`
/// names the input.
void check_spares(const std::filesystem::path& output, const std::filesystem::path& input, std::string_view flag);

/// Unless `folder` is new, is empty, or holds a pipeline's files and nothing else.
void check_replaceable(const std::filesystem::path& folder);

}  // namespace sfumato::convert
