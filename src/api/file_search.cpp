#include "api/file_search.h"

#include <algorithm>
#include <array>

#include "adapters/folder.h"
#include "api/host_files.h"
#include "api/model_files.h"
#include "base/ascii.h"
#include "base/error.h"
#include "checkpoint/listing.h"
#include "formats/endings.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

constexpr std::array kConfigs{"model_index.json", "config.json", "adapter_config.json"};

bool is_called(const fs::path& file, std::string_view name) {
  return ascii_lower(repair_utf8(file.string())) == ascii_lower(std::string(name));
}

bool is_weights(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && formats::names_tensor_file(path.string());
}

bool is_diffusers_folder(const fs::path& path) {
  std::error_code ignored;
  return std::ranges::any_of(kConfigs, [&](const char* config) { return fs::exists(path / config, ignored); }) &&
         !is_package(path.string());
}

}  // namespace

void FileSearch::add_tree(std::string_view flag, const std::string& folder) {
  const HostFiles files;
  if (files.kind(folder) != HostFiles::Kind::Folder)
    fail(Fault::Input, "{} {} is not a folder. Check the path.", flag, folder);
  for (const fs::path relative : checkpoint::files_under(files, folder)) {
    const bool is_config = std::ranges::count(kConfigs, relative.filename()) > 0;
    add(folder, is_config ? relative.parent_path() : relative);
  }
}

void FileSearch::add_folder(const fs::path& folder) {
  const fs::path named = folder.empty() ? "." : folder;
  std::vector<std::string> names = HostFiles().list(named.string());
  std::ranges::sort(names);
  for (const std::string& name : names) add(named, name);
}

void FileSearch::add(const fs::path& folder, const fs::path& relative) {
  std::string long_name = relative.generic_string();
  std::ranges::replace(long_name, '/', '_');
  entries_.push_back({folder / relative, long_name});
}

std::vector<std::string> FileSearch::find_weights(std::string_view name) const {
  std::vector<std::string> found;
  if (name.empty()) return found;
  for (const auto& [path, long_name] : entries_) {
    const bool whole_name = is_called(path.filename(), name) || is_called(long_name, name);
    if (!whole_name && !is_called(path.stem(), name) && !is_called(long_name.stem(), name)) continue;
    if (is_weights(path) || (whole_name && is_diffusers_folder(path))) found.push_back(path.string());
  }
  return found;
}

std::vector<std::string> FileSearch::find_loras(std::string_view name) const {
  std::vector<std::string> found;
  for (const Entry& entry : entries_) {
    if (!adapters::answers_to(repair_utf8(entry.path.string()), name)) continue;
    const std::string file = adapters::file_in(HostFiles(), entry.path.string()).value_or(entry.path.string());
    if (is_weights(file)) found.push_back(file);
  }
  return found;
}

std::vector<std::string> FileSearch::find_files(std::string_view name) const {
  std::vector<std::string> found;
  for (const Entry& entry : entries_) {
    std::error_code ignored;
    if (is_called(entry.path.filename(), name) && fs::is_regular_file(entry.path, ignored))
      found.push_back(entry.path.string());
  }
  return found;
}

}  // namespace sfumato::api
