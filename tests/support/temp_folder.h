#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::test {

/// A new, empty folder, removed with all its contents on destruction.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

  /// Writes a file, making the folders above it, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const;
  std::string read(const std::filesystem::path& name) const;
  /// Every file below the folder, hidden ones too, as sorted relative paths.
  std::vector<std::string> files() const;

 private:
  std::filesystem::path path_;
};

}  // namespace sfumato::test
