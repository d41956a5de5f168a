#include "api/lora_names.h"

#include <algorithm>
#include <optional>

#include "adapters/folder.h"
#include "api/host_files.h"
#include "base/error.h"

namespace sfumato::api {

void find_loras_by_name(Request& request) {
  if (request.lora_folder.empty()) return;
  const HostFiles files;
  std::optional<adapters::Folder> folder;
  for (pipeline::Lora& lora : request.loras) {
    if (files.kind(lora.path) != HostFiles::Kind::Missing) continue;
    if (!folder) folder.emplace(files, request.lora_folder);
    try {
      lora.path = folder->find(lora.path, "--lora");
    } catch (const Error& error) {
      // A slip after a subfolder's name should not be told to the hub.
      const size_t slash = lora.path.find('/');
      const bool leads_elsewhere = slash != std::string::npos &&
                                   std::ranges::count(files.list(request.lora_folder), lora.path.substr(0, slash)) == 0;
      if (error.fault() != Fault::Input || !leads_elsewhere) throw;
    }
  }
}

}  // namespace sfumato::api
