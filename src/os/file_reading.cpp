#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/file_errors.h"

namespace sfumato::os {
namespace {

class File final : public ByteSource {
 public:
  explicit File(const std::filesystem::path& path) : name_(path.string()), descriptor_(Descriptor::for_reading(path)) {
    const std::optional<Descriptor::Status> status = descriptor_.status();
    if (!status) fail_on_file("read", path, errno);
    if (status->kind == Descriptor::Kind::Folder) fail_on_file("read", path, EISDIR);
    if (status->kind == Descriptor::Kind::Stream) {
      fail(Fault::Input, "cannot read {}: it is a pipe or a device. Save it as a file first.", name_);
    }
    size_ = status->size;
    version_ = status->version;
  }

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return size_; }
  std::string version() const override { return version_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size_ && out.size() <= size_ - offset, "read of {} bytes at {} in {}, which has {}", out.size(),
           offset, name_, size_);
    while (!out.empty()) {
      const int64_t count = descriptor_.read_at(offset, out);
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
  const Descriptor file = Descriptor::for_reading(path);
  const std::optional<Descriptor::Status> status = file.status();
  if (!status || status->kind != Descriptor::Kind::File) return std::nullopt;

  // The size is only a hint: files under /proc report none.
  std::vector<std::byte> bytes(std::max<size_t>(status->size + 1, 4096));
  for (size_t filled = 0;;) {
    const int64_t count = file.read_at(filled, std::span(bytes).subspan(filled));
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
