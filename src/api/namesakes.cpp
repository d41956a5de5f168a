#include "api/namesakes.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "api/fingerprint.h"
#include "image/file.h"
#include "image/parameters.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using Paths = Namesakes::Paths;

/// A file that is not the first again. Folders overlap, and hold links and copies.
std::optional<std::string> rival_in(const Paths& namesakes) {
  for (const std::string& path : namesakes) {
    if (std::error_code ignored; fs::equivalent(path, namesakes.front(), ignored)) continue;
    const std::string fingerprint = fingerprint_of(path);
    if (fingerprint.empty() || fingerprint != fingerprint_of(namesakes.front())) return path;
  }
  return std::nullopt;
}

std::string hint_for(std::string_view flag, const Paths& namesakes) {
  return namesakes.empty() ? std::string(flag) : fmt::format("{}; {} is not the same", flag, namesakes.front());
}

}  // namespace

std::string shown_setting(std::string_view name, std::string_view value) {
  constexpr size_t kLongest = 80;
  const auto abridged = [](std::string_view text) {
    return text.size() <= kLongest ? std::string(text) : repair_utf8(text.substr(0, kLongest)) + "...";
  };
  return formats::named_values_text({{abridged(name), abridged(value)}});
}

Namesakes::Namesakes(const Original& original, const Search& search, const Listener& listener)
    : names_(original.record.provenance), listener_(listener) {
  for (const std::string& folder : search.folders) files_.add_tree("--model-dir", folder);
  files_.add_folder(original.path.parent_path());
}

bool Namesakes::choose(const Wanted& wanted, const Paths& namesakes, std::string& path) {
  if (!path.empty()) return true;
  const auto same = std::ranges::find_if(namesakes, [&](const std::string& each) { return is_recorded(wanted, each); });
  if (same != namesakes.end()) path = *same;
  if (const auto rival = rival_in(namesakes); rival && fingerprint_for(wanted).empty()) {
    listener_.tell(Message::Kind::Warning,
                   fmt::format("{} could also be {}. If it is, give {}.", shown_setting(wanted.setting, wanted.name),
                               *rival, wanted.flag));
  }
  return settle(wanted.setting, wanted.name, hint_for(wanted.flag, namesakes), path);
}

bool Namesakes::choose_picture(std::string_view setting, const pipeline::Source& source, std::string_view flag,
                               std::string& path, raster::Image (*read)(const std::string&)) {
  if (!path.empty()) return true;
  const std::vector<std::string> namesakes = files_.find_files(source.name);
  const auto same = std::ranges::find_if(namesakes, [&](const std::string& file) {
    return image::format_of(*os::open_file(file)) && pipeline::pixel_hash(read(file)) == source.hash;
  });
  if (same != namesakes.end()) path = *same;
  return settle(setting, source.name, hint_for(flag, namesakes), path);
}

bool Namesakes::is_recorded(const Wanted& wanted, const std::string& path) const {
  const std::string fingerprint = fingerprint_for(wanted);
  return fingerprint.empty() || fingerprint == fingerprint_of(path);
}

Paths Namesakes::with_model_hash(Paths namesakes) const {
  if (!names_.model_hash || !rival_in(namesakes)) return namesakes;
  for (const std::string& path : namesakes) {
    if (std::error_code ignored; !fs::is_regular_file(path, ignored)) continue;
    const auto hash =
        image::model_hash(*os::open_file(path), [&] { return listener_.cancelled && listener_.cancelled(); });
    listener_.check_cancelled();
    if (hash == names_.model_hash) return {path};
  }
  return namesakes;
}

std::string Namesakes::fingerprint_for(const Wanted& wanted) const {
  const std::string role =
      wanted.index ? fmt::format("{} {}", wanted.setting, *wanted.index) : std::string(wanted.setting);
  const auto found = std::ranges::find(names_.fingerprints, role, &formats::NamedValues::value_type::first);
  return found == names_.fingerprints.end() ? "" : found->second;
}

bool Namesakes::settle(std::string_view setting, std::string_view name, std::string_view flag,
                       const std::string& found) {
  if (found.empty()) {
    missing_.push_back(
        fmt::format("{} (give {})", name.empty() ? std::string(setting) : shown_setting(setting, name), flag));
  } else {
    listener_.tell(Message::Kind::Note, fmt::format("Using {} {}", flag.substr(0, flag.find_first_of(" ;")), found));
  }
  return !found.empty();
}

}  // namespace sfumato::api
