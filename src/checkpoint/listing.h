#pragma once

#include <string>
#include <vector>

#include "checkpoint/files.h"

namespace sfumato::checkpoint {

/// Links may form a loop, and a mistyped flag may name a whole disk.
constexpr int kMaxFolderDepth = 8;
constexpr int kMaxFolderEntries = 100'000;

/// The files in a folder and its subfolders, as sorted paths from that folder on. Hidden ones are left out.
std::vector<std::string> files_under(const Files& files, const std::string& folder);

}  // namespace sfumato::checkpoint
