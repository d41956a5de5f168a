#include "os/search.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include "os/environment.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;
using Name = std::basic_string_view<fs::path::value_type>;

bool matches(Name pattern, Name name) {
  if (pattern.empty()) return name.empty();
  if (pattern[0] == '*') return matches(pattern.substr(1), name) || (!name.empty() && matches(pattern, name.substr(1)));
  return !name.empty() && pattern[0] == name[0] && matches(pattern.substr(1), name.substr(1));
}

void add_entries(const fs::path& folder, const fs::path& pattern, Paths& paths) {
  std::error_code error;
  if (pattern.native().find('*') == Name::npos) {
    if (fs::exists(folder / pattern, error)) paths.push_back(folder / pattern);
    return;
  }
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (matches(pattern.native(), entry->path().filename().native())) paths.push_back(entry->path());
  }
}

}  // namespace

void add_matches(const fs::path& folder, const fs::path& pattern, Paths& paths) {
  Paths found{folder};
  for (const fs::path& step : pattern) {
    Paths deeper;
    for (const fs::path& parent : found) add_entries(parent, step, deeper);
    found = std::move(deeper);
  }
  std::ranges::sort(found, std::greater());
  paths.insert(paths.end(), found.begin(), found.end());
}

Paths listed_in(const std::string& variable) {
  constexpr char kSeparator = fs::path::preferred_separator == '/' ? ':' : ';';
  Paths folders;
  std::istringstream list(environment_variable(variable).value_or(""));
  for (std::string folder; std::getline(list, folder, kSeparator);) {
    if (fs::path(folder).is_absolute()) folders.push_back((fs::path(folder) / "").parent_path());
  }
  return folders;
}

}  // namespace sfumato::os
