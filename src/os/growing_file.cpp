#include "os/growing_file.h"

#include <cerrno>

#include "os/file_errors.h"

namespace sfumato::os {
namespace {

Descriptor open_or_make(const std::filesystem::path& path) {
  Descriptor file = Descriptor::for_writing(path);
  if (!file) fail_on_file("write", path, errno);
  return file;
}

}  // namespace

GrowingFile::GrowingFile(std::filesystem::path path) : path_(std::move(path)), file_(open_or_make(path_)) {
  const std::optional<Descriptor::Status> status = file_.status();
  check(status.has_value());
  size_ = status->size;
}

void GrowingFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const int64_t count = file_.write_at(size_, bytes);
    check(count >= 0);
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

void GrowingFile::clear() {
  check(file_.clear());
  size_ = 0;
}

void GrowingFile::finish_as(const std::filesystem::path& name) {
  check(file_.sync());
  file_ = Descriptor();
  std::error_code error;
  std::filesystem::rename(path_, name, error);
  if (error) fail_on_file("write", path_, error);
}

void GrowingFile::remove() {
  file_ = Descriptor();
  std::error_code error;
  std::filesystem::remove(path_, error);
  if (error) fail_on_file("write", path_, error);
}

void GrowingFile::check(bool succeeded) const {
  if (!succeeded) fail_on_file("write", path_, errno);
}

bool FileLock::try_lock() {
  // Opened anew each time, because some holders delete the file as they let go.
  file_ = open_or_make(path_);
  return file_.try_lock();
}

}  // namespace sfumato::os
