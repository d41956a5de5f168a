#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "os/descriptor.h"

namespace sfumato::os {

/// A file that is added to, perhaps over several runs, under a name that marks it as unfinished.
class GrowingFile {
 public:
  /// Opens it as it is, or makes it.
  explicit GrowingFile(std::filesystem::path path);

  uint64_t size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  void clear();

  /// Waits for the disk, then renames it, replacing any file of that name. Both of these close it.
  void finish_as(const std::filesystem::path& name);
  void remove();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  Descriptor file_;
  uint64_t size_ = 0;
};

/// An advisory lock, which ends with the object or with the process.
class FileLock {
 public:
  /// Makes the file if need be.
  explicit FileLock(std::filesystem::path path) : path_(std::move(path)) {}

  /// False while another holds it. On a file system without locks, always true.
  [[nodiscard]] bool try_lock();

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace sfumato::os
