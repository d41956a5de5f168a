#include "os/linux/system_files.h"

#include <algorithm>

#include "os/file.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;

/// Removes and returns the text before the first separator, or all of it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) parts.push_back(take_until(text, separator));
  return parts;
}

bool lists(std::string_view commas, std::string_view item) { return std::ranges::count(split(commas, ','), item) > 0; }

std::string_view skip_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.size(), text.find_first_not_of(characters)));
}

/// This process's group, from lines of "id:controllers:path". Version 2 is the line that names no controller.
std::optional<fs::path> own_group(std::string_view memberships, std::string_view controller) {
  for (std::string_view line : split(memberships, '\n')) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (controller.empty() ? controllers.empty() : lists(controllers, controller)) return line;
  }
  return std::nullopt;
}

}  // namespace

std::string system_text(const fs::path& path) {
  const auto bytes = try_read_file(path);
  return bytes ? std::string(reinterpret_cast<const char*>(bytes->data()), bytes->size()) : std::string();
}

std::optional<std::string_view> field(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const std::string_view value = skip_any(line.substr(key.size()), " \t:");
    if (key.size() + value.size() < line.size()) return value;
  }
  return std::nullopt;
}

std::vector<fs::path> enclosing_cgroups(const fs::path& root, std::string_view controller) {
  const std::string memberships = system_text(root / "proc/self/cgroup");
  const std::string mounts = system_text(root / "proc/self/mountinfo");
  std::vector<fs::path> folders;
  for (std::string_view line : split(mounts, '\n')) {
    // id parent device mounted-group mount-point options [tags] - type source options
    const std::vector<std::string_view> words = split(line, ' ');
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 6 || words.end() - dash < 4) continue;
    const bool version_1 = dash[1] == "cgroup" && lists(dash[3], controller);
    if (!version_1 && dash[1] != "cgroup2") continue;
    const std::optional<fs::path> group = own_group(memberships, version_1 ? controller : "");
    if (!group) continue;

    // A container mounts only its own part of the hierarchy, which need not hold the group under that name.
    fs::path folder = root / fs::path(words[4]).relative_path();
    folders.push_back(folder);
    for (const fs::path& step : group->lexically_relative(words[3])) {
      if (step == "." || step == "..") break;
      folders.push_back(folder /= step);
    }
  }
  return folders;
}

}  // namespace sfumato::os
