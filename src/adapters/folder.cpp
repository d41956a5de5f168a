#include "adapters/folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "checkpoint/listing.h"
#include "checkpoint/sources.h"
#include "formats/endings.h"
#include "formats/json.h"

namespace sfumato::adapters {
namespace {

using checkpoint::join;
using formats::ending_of;
using formats::json_string;
using formats::kTensorEndings;
using formats::names_tensor_file;

constexpr size_t kMaxSuggestions = 5;

/// A path as a tag would have it: with no ending, one kind of separator, and nothing that would end the tag.
std::string spelling_of(std::string_view path) {
  if (names_tensor_file(path)) path.remove_suffix(kTensorEndings[ending_of(path)].size());
  std::string spelling(path);
  std::ranges::replace(spelling, '\\', '/');
  std::ranges::replace_if(spelling, [](char c) { return c == ':' || c == '<' || c == '>'; }, '_');
  return spelling;
}

/// Leaves out a file's name that says nothing, where a folder's comes before it.
std::string short_spelling_of(std::string_view path) {
  std::string spelling = spelling_of(path);
  const size_t slash = spelling.rfind('/');
  if (slash == std::string::npos || slash == 0 || spelling[slash - 1] == '.') return spelling;
  return std::ranges::count(kLibraryStems, spelling.substr(slash + 1)) > 0 ? spelling.substr(0, slash) : spelling;
}

bool ends_in(const std::string& spelling, const std::string& name) { return ("/" + spelling).ends_with("/" + name); }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t least = std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter != b[at - 1])});
      diagonal = std::exchange(row[at], least);
    }
  }
  return row.back();
}

std::string some_of(std::vector<std::string> files) {
  const bool has_more = files.size() > kMaxSuggestions;
  if (has_more) files.resize(kMaxSuggestions);
  for (std::string& file : files) file = json_string(short_spelling_of(file));
  return fmt::format("{}{}", fmt::join(files, ", "), has_more ? " and more" : "");
}

}  // namespace

std::optional<std::string> file_in(const checkpoint::Files& files, const std::string& folder) {
  const auto has = [&](const std::string& name) {
    return files.kind(join(folder, name)) == checkpoint::Files::Kind::File;
  };
  if (has("model_index.json")) return std::nullopt;
  for (const std::string_view ending : kTensorEndings) {
    for (const std::string_view stem : kLibraryStems) {
      if (const std::string name = fmt::format("{}{}", stem, ending); has(name)) return join(folder, name);
    }
  }
  return std::nullopt;
}

std::string name_of(std::string_view path) { return std::string(checkpoint::base_name(short_spelling_of(path))); }

bool answers_to(std::string_view path, std::string_view name) {
  const std::string wanted = ascii_lower(spelling_of(name));
  return ends_in(ascii_lower(spelling_of(path)), wanted) || ends_in(ascii_lower(short_spelling_of(path)), wanted) ||
         ascii_lower(name_of(path)) == wanted;
}

Folder::Folder(const checkpoint::Files& files, std::string path) : files_(files), path_(std::move(path)) {
  if (files.kind(path_) != checkpoint::Files::Kind::Folder) {
    fail(Fault::Input, "--lora-dir: {} is not a folder. Name the one that holds your LoRAs.", path_);
  }
  std::map<std::string, std::string> by_spelling;
  for (const std::string& file : checkpoint::files_under(files, path_)) {
    if (!names_tensor_file(file)) continue;
    std::string& best = by_spelling[spelling_of(file)];
    if (ending_of(file) < ending_of(best)) best = file;
  }
  for (auto& [spelling, file] : by_spelling) adapters_.push_back(std::move(file));
}

/// AUTOMATIC1111 puts this name in prompts, whatever the file is called. The header is searched and not parsed, so
/// that a large folder is quick, and a damaged file is no obstacle to finding another.
bool Folder::was_trained_as(const std::string& file, std::string_view name) const {
  constexpr uint64_t kMaxSearchedBytes = 4 << 20;
  if (ending_of(file) != 0) return false;
  const auto source = files_.open(join(path_, file));
  uint64_t length = 0;
  if (source->size() < sizeof length) return false;
  source->read(0, std::as_writable_bytes(std::span(&length, 1)));
  std::string header(std::min({length, source->size() - sizeof length, kMaxSearchedBytes}), '\0');
  source->read(sizeof length, std::as_writable_bytes(std::span(header)));

  constexpr std::string_view kKey = "\"ss_output_name\":";
  const size_t key = header.find(kKey);
  return key != std::string::npos &&
         trim_blanks(std::string_view(header).substr(key + kKey.size())).starts_with(json_string(name));
}

std::string Folder::find(std::string_view name, std::string_view flag) const {
  const std::string wanted = spelling_of(name);
  const std::array<std::function<bool(const std::string&)>, 4> closest_first{
      [&](const std::string& file) { return spelling_of(file) == wanted; },
      [&](const std::string& file) { return ends_in(short_spelling_of(file), wanted); },
      [&](const std::string& file) { return answers_to(file, name); },
      [&](const std::string& file) { return was_trained_as(file, name); }};
  for (const auto& is_meant : closest_first) {
    std::vector<std::string> found;
    std::ranges::copy_if(adapters_, std::back_inserter(found), is_meant);
    if (found.size() == 1) return join(path_, found[0]);
    if (found.empty()) continue;
    fail(Fault::Input, "{}: the LoRA {} could be any of {} in {}. Write one of those names instead.", flag,
         json_string(name), some_of(found), path_);
  }
  refuse(name, flag);
}

std::vector<std::string> Folder::names() const {
  std::map<std::string, int> uses;
  for (const std::string& file : adapters_) ++uses[name_of(file)];
  std::vector<std::string> names;
  names.reserve(adapters_.size());
  for (const std::string& file : adapters_) {
    names.push_back(uses[name_of(file)] == 1 ? name_of(file) : spelling_of(file));
  }
  return names;
}

void Folder::refuse(std::string_view name, std::string_view flag) const {
  // No file has a longer name.
  constexpr size_t kMaxNameBytes = 255;
  const std::string wanted = ascii_lower(name_of(name)).substr(0, kMaxNameBytes);
  std::vector<std::string> similar;
  std::ranges::copy_if(adapters_, std::back_inserter(similar), [&](const std::string& file) {
    const std::string own = ascii_lower(name_of(file));
    return own.find(wanted) != std::string::npos || edit_distance(own, wanted) <= 1 + wanted.size() / 4;
  });
  const std::string hint = adapters_.empty() ? "It has no LoRAs at all: check --lora-dir."
                           : similar.empty() ? fmt::format("It has {}.", some_of(adapters_))
                                             : fmt::format("Did you mean {}?", some_of(similar));
  fail(Fault::Input, "{}: there is no LoRA {} in {} or its subfolders. {}", flag, json_string(name), path_, hint);
}

}  // namespace sfumato::adapters
