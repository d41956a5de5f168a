#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "os/descriptor.h"
#include "os/file.h"

namespace sfumato::os {
namespace {

/// Without O_NONBLOCK, opening a pipe would wait for a writer before we could refuse it.
Descriptor open_for_reading(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

class File final : public ByteSource {
 public:
  explicit File(const std::filesystem::path& path) : name_(path.string()), descriptor_(open_for_reading(path)) {
    struct stat status{};
    if (!descriptor_ || fstat(descriptor_.number(), &status) != 0) fail_on_file("read", path, errno);
    if (S_ISDIR(status.st_mode)) fail_on_file("read", path, EISDIR);
    if (!S_ISREG(status.st_mode)) {
      fail(Fault::Input, "cannot read {}: it is a pipe or a device. Save it as a file first.", name_);
    }
    size_ = status.st_size;
    // A copy may bring its own time of modification, but not its own time of change.
    version_ = fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, size_, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec);
  }

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return size_; }
  std::string version() const override { return version_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size_ && out.size() <= size_ - offset, "read of {} bytes at {} in {}, which has {}", out.size(),
           offset, name_, size_);
    while (!out.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_.number(), out.data(), out.size(), offset));
      if (count < 0) fail_on_file("read", name_, errno);
      if (count == 0) {
        fail(Fault::Environment, "{} shrank while it was being read. Try again once nothing is writing to it.", name_);
      }
      offset += count;
      out = out.subspan(count);
    }
  }

 private:
  std::string name_;
  Descriptor descriptor_;
  uint64_t size_ = 0;
  std::string version_;
};

}  // namespace

std::unique_ptr<ByteSource> open_file(const std::filesystem::path& path) { return std::make_unique<File>(path); }

std::optional<std::vector<std::byte>> try_read_file(const std::filesystem::path& path) {
  const Descriptor file = open_for_reading(path);
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;

  // The size is only a hint: files under /proc report none.
  std::vector<std::byte> bytes(std::max<size_t>(status.st_size + 1, 4096));
  for (size_t filled = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.number(), bytes.data() + filled, bytes.size() - filled));
    if (count < 0) return std::nullopt;
    if (count == 0) {
      bytes.resize(filled);
      return bytes;
    }
    filled += count;
    if (filled == bytes.size()) bytes.resize(2 * filled);
  }
}

}  // namespace sfumato::os
