#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "api/inputs.h"
#include "pipeline/record.h"

// Drawing an image again from its parameters text. The text may be anyone's, so it only ever names files: it causes no
// download, and nothing is opened outside the image's own folder and those that the user gave.
namespace sfumato::api {

struct Original {
  std::filesystem::path path;
  pipeline::Record record;
};

/// From a picture, or from a .txt file that holds its text. Fails if there is no such text.
Original read_original(const std::filesystem::path& path, const Listener& listener = {});

/// Takes over every setting that needs no file. The user's own choices go on top of these.
void adopt_settings(const Original& original, Options& options, Request& request);

/// A LoRA that the user gave with no scale has the one that it had in the original, if it was there.
pipeline::Lora lora_as_in(const Original& original, const std::string& path);

struct Search {
  /// Each with its subfolders.
  std::vector<std::string> folders;
  /// Whether one of Sfumato's own images may be drawn without a file that it needs, as any other is.
  bool skip_missing = false;
};

/// Fills in each file that the original names and the user has not given, or fails and says what to give. Returns what
/// cannot be honoured, as "Name: value", of which the listener is warned.
std::vector<std::string> adopt_files(const Original& original, const Search& search, Options& options, Request& request,
                                     PictureFiles& pictures, const Listener& listener);

/// Warns if both hashes are known, and differ.
void check_same_model(const Original& original, const std::optional<std::string>& hash, const Listener& listener);

}  // namespace sfumato::api
