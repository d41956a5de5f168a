#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/file_errors.h"
#include "os/posix/retrying.h"
#include "os/temporary_name.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // Less the umask.
constexpr mode_t kPermissionBits = 0777;

/// What is at `path` now, if anything. Fails if it may not be overwritten.
std::optional<mode_t> mode_of_replaceable(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT || !path.has_filename()) fail_on_file("write", path, errno);
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) fail_on_file("write", path, EISDIR);
  if (access(path.c_str(), W_OK) != 0) fail_on_file("write", path, errno);
  return status.st_mode;
}

/// Follows links even to a file that does not exist yet. `stat` has ruled out loops; the bound is for races.
fs::path follow_links(fs::path path) {
  std::error_code not_a_link;
  for (int hops = 0; hops < 40; ++hops) {
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

struct AtomicFile::State {
  fs::path path;  ///< As given, for messages.
  Flush flush;
  Descriptor file;
  fs::path destination;  ///< Empty for a device or pipe.
  fs::path temporary;    ///< The file's name for now, if it has one.

  ~State() {
    if (!temporary.empty()) unlink(temporary.c_str());
  }

  void check(bool succeeded) const {
    if (!succeeded) fail_on_file("write", path, errno);
  }

  std::string name_in_proc() const { return fmt::format("/proc/self/fd/{}", file.number()); }

  /// Needs O_TMPFILE from the file system, and /proc to name the file later.
  bool open_unnamed() {
#ifdef O_TMPFILE
    const fs::path folder = destination.has_parent_path() ? destination.parent_path() : ".";
    file = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
    return file && access(name_in_proc().c_str(), F_OK) == 0;
#else
    return false;
#endif
  }

  void open_named() {
    const fs::path name = temporary_name_beside(destination);
    const int number = open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
    check(number >= 0);
    file = Descriptor(number);
    temporary = name;
  }

  void finish_writing() const {
    if (flush == Flush::ToDisk) check(file.sync());
  }

  /// False if the name is taken.
  bool link_unnamed(const fs::path& name) const {
    if (linkat(AT_FDCWD, name_in_proc().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
    check(errno == EEXIST);
    return false;
  }

  void rename_over_destination() {
    check(std::rename(temporary.c_str(), destination.c_str()) == 0);
    temporary.clear();
  }
};

AtomicFile::AtomicFile(const fs::path& path, Flush flush, const fs::path& shown) : state_(std::make_unique<State>()) {
  state_->path = shown.empty() ? path : shown;
  state_->flush = flush;
  const std::optional<mode_t> existing = mode_of_replaceable(path);
  if (existing && !S_ISREG(*existing)) {
    state_->file = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    state_->check(static_cast<bool>(state_->file));
    return;
  }
  state_->destination = follow_links(path);
  if (!state_->open_unnamed()) state_->open_named();
  // A private file stays private. File systems without permissions refuse, which is fine.
  if (existing) fchmod(state_->file.number(), *existing & kPermissionBits);
}

AtomicFile::~AtomicFile() = default;

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = retrying([&] { return ::write(state_->file.number(), bytes.data(), bytes.size()); });
    state_->check(count >= 0);
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::flush() { state_->finish_writing(); }

void AtomicFile::commit() {
  State& state = *state_;
  if (state.destination.empty()) return;
  state.finish_writing();
  if (state.temporary.empty()) {
    if (state.link_unnamed(state.destination)) return;
    // Linking never replaces, so the file needs a name of its own for an instant.
    const fs::path name = temporary_name_beside(state.destination);
    state.check(state.link_unnamed(name));
    state.temporary = name;
  }
  state.rename_over_destination();
}

bool AtomicFile::commit_if_absent() {
  State& state = *state_;
  if (state.destination.empty()) return false;
  state.finish_writing();
  if (state.temporary.empty()) return state.link_unnamed(state.destination);

  // Not every file system has hard links, but all can reserve a name.
  const Descriptor reserved(open(state.destination.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
  if (!reserved && errno == EEXIST) return false;
  state.check(static_cast<bool>(reserved));
  state.rename_over_destination();
  return true;
}

void check_writable(const fs::path& path) {
  // Opening and closing a pipe would tell its reader that the data has ended.
  if (const std::optional<mode_t> existing = mode_of_replaceable(path); existing && !S_ISREG(*existing)) return;
  // A byte takes a block, so this finds a full disk too.
  const std::byte probe{};
  AtomicFile(path).write({&probe, 1});
}

}  // namespace sfumato::os
