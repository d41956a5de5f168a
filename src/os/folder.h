#pragma once

#include <filesystem>
#include <memory>

#include "os/file.h"

namespace sfumato::os {

/// A folder that appears under its name whole or not at all. It is filled under a hidden name beside that one, and is
/// removed unless it is committed. Failures are as in file.h.
class AtomicFolder {
 public:
  /// A symbolic link is followed.
  explicit AtomicFolder(std::filesystem::path path);
  ~AtomicFolder();
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;

  /// Where to put its files.
  const std::filesystem::path& contents() const { return temporary_; }
  /// Begins a file in it, and any subfolders that `name` has. Messages give the path that the file will have.
  std::unique_ptr<AtomicFile> add_file(const std::filesystem::path& name) const;
  /// Gives it its name. A folder that had the name is deleted, with all that it holds.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
};

}  // namespace sfumato::os
