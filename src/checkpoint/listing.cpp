#include "checkpoint/listing.h"

#include <algorithm>

#include "base/error.h"
#include "checkpoint/sources.h"

namespace sfumato::checkpoint {

std::vector<std::string> files_under(const Files& files, const std::string& folder) {
  std::vector<std::string> found;
  std::vector<std::string> subfolders{""};
  for (int entries = 0; !subfolders.empty();) {
    const std::string subfolder = std::move(subfolders.back());
    subfolders.pop_back();
    for (const std::string& name : files.list(subfolder.empty() ? folder : join(folder, subfolder))) {
      if (++entries > kMaxFolderEntries) {
        fail(Fault::Input, "{} holds more than {} files. Name a smaller folder.", folder, kMaxFolderEntries);
      }
      if (name.starts_with('.')) continue;
      std::string path = join(subfolder, name);
      const Files::Kind kind = files.kind(join(folder, path));
      if (kind == Files::Kind::File) {
        found.push_back(std::move(path));
      } else if (kind == Files::Kind::Folder && std::ranges::count(path, '/') < kMaxFolderDepth) {
        subfolders.push_back(std::move(path));
      }
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace sfumato::checkpoint
