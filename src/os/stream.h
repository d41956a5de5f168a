#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace sfumato::os {

/// What a file, a pipe or a terminal gives until its end, but no more than `most` bytes. "-" is standard input. Fails
/// as in file.h, and at Ctrl-C.
std::string read_stream(const std::filesystem::path& path, uint64_t most);

}  // namespace sfumato::os
