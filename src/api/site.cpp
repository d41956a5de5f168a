#include "api/site.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "digest/digest.h"
#include "formats/json.h"
#include "os/environment.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using formats::json_string;

std::string file_entry(const fs::path& site, const fs::path& path, const Listener& listener) {
  const auto file = os::open_file(site / path);
  const auto never = [&] {
    listener.check_cancelled();
    return false;
  };
  return fmt::format(R"({{"path": {}, "bytes": {}, "sha256": "{}"}})", json_string(path.generic_string()), file->size(),
                     digest::of_file(digest::Algorithm::Sha256, *file, never).value_or(""));
}

/// A page asks for a model by its name.
std::string distinct_name(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{} ({})", wanted, number);
  return name;
}

}  // namespace

std::vector<fs::path> page_files() {
  // The build tree and an installed tree are laid out alike.
  const fs::path folder = os::program_directory().value_or("").parent_path() / "share/sfumato/web";
  std::vector<fs::path> files;
  for (const char* name : {"index.html", "page.css", "page.js", "offline.js", "sfumato.js", "sfumato.d.ts", "worker.js",
                           "core.wasm", "licenses.txt"}) {
    std::error_code ignored;
    if (!fs::exists(files.emplace_back(folder / name), ignored)) return {};
  }
  return files;
}

std::string subfolder_for(size_t index) { return index == 0 ? "" : fmt::format("model-{}", index + 1); }

std::string site_manifest(const fs::path& site, std::span<const package::Manifest> packages, const Listener& listener) {
  std::set<std::string> names;
  std::vector<std::string> models;
  for (const package::Manifest& manifest : packages) {
    const fs::path folder = subfolder_for(models.size());
    // A page has no use for the kernels, since it compiles its own for the GPU that it finds.
    std::vector<std::string> files{file_entry(site, folder / package::kManifestName, listener)};
    for (const package::StoredFile& weights : manifest.weight_files) {
      for (const std::string& shard : weights.pieces()) files.push_back(file_entry(site, folder / shard, listener));
    }
    models.push_back(fmt::format("{{\"name\": {}, \"family\": {}, \"folder\": {}, \"files\": [\n    {}\n  ]}}",
                                 json_string(distinct_name(manifest.model_name, names)),
                                 json_string(manifest.model.family), json_string(folder.string()),
                                 fmt::join(files, ",\n    ")));
  }
  return fmt::format("{{\"version\": {}, \"made_by\": {}, \"models\": [\n  {}\n]}}\n", kSiteFormatVersion,
                     json_string(version()), fmt::join(models, ",\n  "));
}

}  // namespace sfumato::api
