#include "os/descriptor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/posix/retrying.h"

namespace sfumato::os {
namespace {

/// macOS refuses 2 GiB or more in one call.
size_t at_once(size_t bytes) { return std::min<size_t>(bytes, 1 << 30); }

}  // namespace

Descriptor::~Descriptor() {
  if (*this) close(number_);
}

Descriptor Descriptor::for_reading(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Descriptor Descriptor::for_writing(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, 0666));
}

std::optional<Descriptor::Status> Descriptor::status() const {
  struct stat found{};
  if (!*this || fstat(number_, &found) != 0) return std::nullopt;
  // A copy may bring its own time of modification, but not its own time of change.
#ifdef __APPLE__
  const timespec changed = found.st_ctimespec;
#else
  const timespec changed = found.st_ctim;
#endif
  const Kind unless_file = S_ISDIR(found.st_mode) ? Kind::Folder : Kind::Stream;
  return Status{
      S_ISREG(found.st_mode) ? Kind::File : unless_file, static_cast<uint64_t>(found.st_size),
      fmt::format("{} {} {} {}.{}", found.st_dev, found.st_ino, found.st_size, changed.tv_sec, changed.tv_nsec)};
}

int64_t Descriptor::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  return retrying([&] { return pread(number_, bytes.data(), at_once(bytes.size()), offset); });
}

int64_t Descriptor::write_at(uint64_t offset, std::span<const std::byte> bytes) const {
  return retrying([&] { return pwrite(number_, bytes.data(), at_once(bytes.size()), offset); });
}

bool Descriptor::clear() const { return ftruncate(number_, 0) == 0; }

bool Descriptor::sync() const {
#ifdef __APPLE__
  // There, fsync leaves the data in the drive's own cache.
  if (fcntl(number_, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(number_) == 0 || errno == EINVAL;
}

bool Descriptor::try_lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

}  // namespace sfumato::os
