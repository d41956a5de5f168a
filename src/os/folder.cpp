#include "os/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "os/descriptor.h"

namespace sfumato::os {

namespace fs = std::filesystem;

AtomicFolder::AtomicFolder(fs::path path) : path_(std::move(path)) {
  constexpr mode_t kNewFolderMode = 0777;  // Less the umask.
  std::error_code error;
  destination_ = fs::weakly_canonical(fs::absolute(path_, error), error);
  if (error) fail_on_file("write", path_, error.value());
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  temporary_ = temporary_name_beside(destination_);
  if (mkdir(temporary_.c_str(), kNewFolderMode) != 0) fail_on_file("write", path_, errno);
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

std::unique_ptr<AtomicFile> AtomicFolder::add_file(const fs::path& name) const {
  std::error_code error;
  fs::create_directories((temporary_ / name).parent_path(), error);
  if (error) fail_on_file("write", path_ / name, error.value());
  return std::make_unique<AtomicFile>(temporary_ / name, Flush::ToDisk, path_ / name);
}

void AtomicFolder::commit() {
  if (std::rename(temporary_.c_str(), destination_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_on_file("write", path_, errno);
  // Either way, the old folder ends up as the temporary one.
  if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, destination_.c_str(), RENAME_EXCHANGE) == 0) return;

  // Not every file system can exchange two names.
  const fs::path old = temporary_name_beside(destination_);
  if (std::rename(destination_.c_str(), old.c_str()) != 0) fail_on_file("replace", path_, errno);
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) {
    const int error = errno;
    std::rename(old.c_str(), destination_.c_str());
    fail_on_file("replace", path_, error);
  }
  temporary_ = old;
}

}  // namespace sfumato::os
