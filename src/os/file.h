#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/byte_source.h"

// A failure here names the path, the cause and the fix. It is Fault::Input when another path would cure it (no such
// folder, no permission) and Fault::Environment otherwise (a full or failing disk).
namespace sfumato::os {

/// Opens a regular file. It is read, not mapped, so it adds nothing to resident memory, and a file that shrinks
/// gives an error instead of a crash.
std::unique_ptr<ByteSource> open_file(const std::filesystem::path& path);

/// The whole of a small file, or nothing if it cannot be read for any reason.
std::optional<std::vector<std::byte>> try_read_file(const std::filesystem::path& path);

/// Whether a new file must survive a power cut. Files that carry a checksum and can be rebuilt need not wait.
enum class Flush { ToDisk, Lazily };

/// A file that appears under its name whole or not at all. Until it is committed it has no name, where the file
/// system allows, so that not even a kill leaves anything behind. A symbolic link is followed, and a device or pipe
/// such as /dev/null is written to directly.
class AtomicFile {
 public:
  /// Messages call it `shown`, unless that is empty.
  explicit AtomicFile(const std::filesystem::path& path, Flush flush = Flush::ToDisk,
                      const std::filesystem::path& shown = {});
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  /// Does the waiting for the disk that committing would do.
  void flush();
  /// Gives the file its name, replacing any that has it.
  void commit();
  /// Gives the file its name, unless that is taken, even by another process at the same moment.
  [[nodiscard]] bool commit_if_absent();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

void write_atomically(const std::filesystem::path& path, std::span<const std::byte> bytes, Flush flush = Flush::ToDisk);

/// Like write_atomically, but returns false and changes nothing if the name is taken.
[[nodiscard]] bool write_if_absent(const std::filesystem::path& path, std::span<const std::byte> bytes);

/// Fails now in the way that writing `path` would fail later. Changes nothing.
void check_writable(const std::filesystem::path& path);

}  // namespace sfumato::os
