#include "os/growing_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace sfumato::os {
namespace {

Descriptor open_or_make(const std::filesystem::path& path) {
  Descriptor file(open(path.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file) fail_on_file("write", path, errno);
  return file;
}

}  // namespace

GrowingFile::GrowingFile(std::filesystem::path path) : path_(std::move(path)), file_(open_or_make(path_)) {
  struct stat status{};
  check(fstat(file_.number(), &status) == 0);
  size_ = status.st_size;
}

void GrowingFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pwrite(file_.number(), bytes.data(), bytes.size(), size_));
    check(count >= 0);
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

void GrowingFile::clear() {
  check(ftruncate(file_.number(), 0) == 0);
  size_ = 0;
}

void GrowingFile::finish_as(const std::filesystem::path& name) {
  check(fsync(file_.number()) == 0 || errno == EINVAL);
  check(std::rename(path_.c_str(), name.c_str()) == 0);
}

void GrowingFile::remove() { check(unlink(path_.c_str()) == 0); }

void GrowingFile::check(bool succeeded) const {
  if (!succeeded) fail_on_file("write", path_, errno);
}

bool FileLock::try_lock() {
  // Opened anew each time, because some holders delete the file as they let go.
  file_ = open_or_make(path_);
  return flock(file_.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

}  // namespace sfumato::os
