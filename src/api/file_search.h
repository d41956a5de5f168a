#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::api {

/// Finds files by a name that is not to be trusted. Names are only compared with what folders list, and never become
/// part of a path, so nothing is found outside those folders. Letter case is ignored.
class FileSearch {
 public:
  /// Those added first are preferred. It fails, naming the flag, unless this is a folder.
  void add_tree(std::string_view flag, const std::string& folder);
  /// Without its subfolders' contents.
  void add_folder(const std::filesystem::path& folder);

  /// Weights, with or without their ending, or a diffusers folder. Never a package, since a package is a program.
  std::vector<std::string> find_weights(std::string_view name) const;
  /// The files that a `<lora:name>` could mean.
  std::vector<std::string> find_loras(std::string_view name) const;
  /// All the files that have this name.
  std::vector<std::string> find_files(std::string_view name) const;

 private:
  struct Entry {
    std::filesystem::path path;
    /// With its subfolders before it, as AUTOMATIC1111 names a model: "realistic_vision.safetensors".
    std::filesystem::path long_name;
  };

  void add(const std::filesystem::path& folder, const std::filesystem::path& relative);

  std::vector<Entry> entries_;
};

}  // namespace sfumato::api
