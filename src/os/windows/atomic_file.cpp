#include <cerrno>

#include "os/file.h"
#include "os/file_errors.h"
#include "os/temporary_name.h"
#include "os/windows/win32.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;

/// Such as NUL, in any folder, or a named pipe.
bool is_device(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).native().starts_with(LR"(\\.\)");
}

/// Where the file is to appear: at the end of any links. Fails if what is there may not be overwritten.
fs::path destination_for(const fs::path& path) {
  if (!path.has_filename()) fail_on_file("write", path, EISDIR);
  if (std::error_code ignored; fs::is_directory(path, ignored)) fail_on_file("write", path, EISDIR);
  const Descriptor existing = open_shared(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, OPEN_EXISTING);
  if (!existing) {
    if (errno != ENOENT) fail_on_file("write", path, errno);
    return path;
  }
  if ((GetFileAttributesW(path.c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) == 0) return path;
  std::wstring real(GetFinalPathNameByHandleW(handle_of(existing), nullptr, 0, 0), L'\0');
  real.resize(GetFinalPathNameByHandleW(handle_of(existing), real.data(), real.size(), 0));
  return real.empty() ? path : fs::path(real);
}

}  // namespace

struct AtomicFile::State {
  fs::path path;  ///< As given, for messages.
  Flush flush;
  Descriptor file;
  fs::path destination;  ///< Empty for a device or pipe.
  fs::path temporary;    ///< The file's name for now.

  ~State() {
    file = Descriptor();
    if (!temporary.empty()) DeleteFileW(temporary.c_str());
  }

  void check(bool succeeded) const {
    if (!succeeded) fail_on_file("write", path, errno);
  }

  /// While this holds, the system deletes the file however the process ends.
  bool vanish_on_closing(bool vanishes) const {
    FILE_DISPOSITION_INFO disposition{vanishes};
    return checked(SetFileInformationByHandle(handle_of(file), FileDispositionInfo, &disposition, sizeof disposition));
  }

  void finish_writing() const {
    if (flush == Flush::ToDisk) check(file.sync());
  }

  bool move_into_place(DWORD how) {
    if (file) {
      finish_writing();
      check(vanish_on_closing(false));
      file = Descriptor();
    }
    // Virus scanners and the indexer open each new file for a moment.
    constexpr int kTries = 10;
    for (int tries = 1; !checked(MoveFileExW(temporary.c_str(), destination.c_str(), how)); ++tries) {
      if (tries == kTries || (errno != EBUSY && errno != EACCES)) return false;
      Sleep(10 * tries);
    }
    temporary.clear();
    return true;
  }
};

AtomicFile::AtomicFile(const fs::path& path, Flush flush, const fs::path& shown) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.path = shown.empty() ? path : shown;
  state.flush = flush;
  if (is_device(path)) {
    state.file = open_shared(path, GENERIC_WRITE, OPEN_EXISTING);
    state.check(static_cast<bool>(state.file));
    return;
  }
  state.destination = destination_for(path);
  const fs::path name = temporary_name_beside(state.destination);
  state.file = open_shared(name, GENERIC_WRITE | DELETE, CREATE_NEW);
  state.check(static_cast<bool>(state.file));
  state.temporary = name;
  state.vanish_on_closing(true);
}

AtomicFile::~AtomicFile() = default;

void AtomicFile::write(std::span<const std::byte> bytes) { state_->check(write_all(handle_of(state_->file), bytes)); }

void AtomicFile::flush() { state_->finish_writing(); }

void AtomicFile::commit() {
  if (!state_->destination.empty()) state_->check(state_->move_into_place(MOVEFILE_REPLACE_EXISTING));
}

bool AtomicFile::commit_if_absent() {
  if (state_->destination.empty()) return false;
  if (state_->move_into_place(0)) return true;
  state_->check(errno == EEXIST);
  return false;
}

void check_writable(const fs::path& path) {
  const std::byte probe{};
  if (!is_device(path)) AtomicFile(path).write({&probe, 1});
}

}  // namespace sfumato::os
