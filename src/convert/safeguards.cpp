#include "convert/safeguards.h"

#include <algorithm>
#include <array>
#include <string>
#include <system_error>
#include <vector>

#include "base/error.h"

namespace sfumato::convert {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndexName = "model_index.json";

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// None if it is not a folder that can be read.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  const fs::directory_iterator first(folder, ignored);
  return {begin(first), end(first)};
}

/// Whether `path`, which need not exist, is `place` or lies below it, once links are followed.
bool is_within(const fs::path& path, const fs::path& place) {
  std::error_code ignored;
  fs::path at = fs::absolute(path, ignored);
  // `weakly_canonical` stops at a link to what does not exist yet, but writing does not.
  for (int hops = 0; hops < 40 && fs::is_symlink(at, ignored); ++hops)
    at = at.parent_path() / fs::read_symlink(at, ignored);
  for (at = fs::weakly_canonical(at, ignored); at.has_relative_path(); at = at.parent_path()) {
    if (fs::equivalent(at, place, ignored)) return true;
  }
  return false;
}

/// With those that are read along with it. A folder's files may be links to anywhere, as in the hub's cache.
std::vector<fs::path> paths_of(const fs::path& input) {
  if (!is_folder(input)) {
    return {input, fs::path(input).replace_extension(".yaml"), fs::path(input).replace_extension(".yml"),
            input.parent_path() / "config.json"};
  }
  std::vector<fs::path> paths{input};
  for (const fs::path& entry : entries_of(input)) {
    paths.push_back(entry);
    std::ranges::copy(entries_of(entry), std::back_inserter(paths));
  }
  return paths;
}

bool is_component(const std::string& name) {
  constexpr std::array kComponents{"feature_extractor", "safety_checker", "scheduler", "text_encoder", "text_encoder_2",
                                   "tokenizer",         "tokenizer_2",    "unet",      "vae",          "vae_decoder",
                                   "vae_encoder"};
  return std::ranges::count(kComponents, name) > 0;
}

bool is_components_file(const std::string& name) {
  constexpr std::array kNames{"config.json",
                              "merges.txt",
                              "model.onnx",
                              "model.onnx_data",
                              "model.safetensors",
                              "diffusion_pytorch_model.safetensors",
                              "preprocessor_config.json",
                              "scheduler_config.json",
                              "special_tokens_map.json",
                              "tokenizer.json",
                              "tokenizer_config.json",
                              "vocab.json"};
  return std::ranges::count(kNames, name) > 0;
}

/// The first thing in it that a conversion would not have written. Empty if there is none.
fs::path first_stranger(const fs::path& folder) {
  const std::vector<fs::path> entries = entries_of(folder);
  const bool has_index = std::ranges::count(entries, folder / kIndexName) > 0;
  for (const fs::path& entry : entries) {
    if (entry.filename() == kIndexName && !is_folder(entry)) continue;
    if (!has_index || !is_component(entry.filename().string()) || !is_folder(entry)) return entry.filename();
    for (const fs::path& file : entries_of(entry)) {
      if (!is_components_file(file.filename().string()) || is_folder(file)) return entry.filename() / file.filename();
    }
  }
  return {};
}

}  // namespace

void check_spares(const fs::path& output, const fs::path& input, std::string_view flag) {
  for (const fs::path& path : paths_of(input)) {
    std::error_code ignored;
    if (!fs::exists(path, ignored) || !(is_within(output, path) || is_within(path, output))) continue;
    fail(Fault::Input, "--output {} would change {}, which {} reads. Write somewhere else.", output.string(),
         path.string(), flag);
  }
}

void check_replaceable(const fs::path& folder) {
  std::error_code error;
  // With a separator at its end, the name of a file names nothing.
  const fs::path path = folder.has_filename() ? folder : folder.parent_path();
  if (!fs::exists(path, error)) return;
  if (!is_folder(path) || fs::equivalent(path, ".", error)) {
    fail(Fault::Input, "--output {} is {}. Name a new folder for the model.", folder.string(),
         is_folder(path) ? "the current folder" : "a file");
  }
  if (const fs::directory_iterator listing(path, error); error) {
    fail(Fault::Input, "--output {} cannot be listed: {}. Name a new folder.", folder.string(), error.message());
  }
  if (const fs::path stranger = first_stranger(path); !stranger.empty()) {
    fail(Fault::Input, "--output {} holds {}, which would be lost with it. Move that away, or name a new folder.",
         folder.string(), stranger.string());
  }
}

}  // namespace sfumato::convert
