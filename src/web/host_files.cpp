#include "web/host_files.h"

#include <utility>

#include "base/error.h"
#include "web/host.h"

namespace sfumato::web {
namespace {

double size_or_kind(const std::string& path) { return sfumato_host_file_size(path.data(), path.size()); }

class HostFile final : public ByteSource {
 public:
  explicit HostFile(std::string path) : path_(std::move(path)), size_(static_cast<uint64_t>(size_or_kind(path_))) {}

  const std::string& name() const override { return path_; }
  uint64_t size() const override { return size_; }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size_ && out.size() <= size_ - offset, "a read goes past the end of {}", path_);
    sfumato_host_read_file(path_.data(), path_.size(), static_cast<double>(offset), out.data(), out.size());
  }
  /// The worker never gives one path to two files.
  std::string version() const override { return path_; }

 private:
  std::string path_;
  uint64_t size_;
};

class HostFiles final : public checkpoint::Files {
 public:
  Kind kind(const std::string& path) const override {
    const double size = size_or_kind(path);
    if (size >= 0) return Kind::File;
    return size == -1 ? Kind::Missing : Kind::Folder;
  }

  std::shared_ptr<const ByteSource> open(const std::string& path) const override {
    ensure(kind(path) == Kind::File, "the page has no file {}", path);
    return std::make_shared<HostFile>(path);
  }

  /// A checkpoint comes to a page alone, so this is asked only if the file is its own sidecar.
  formats::Settings read_yaml(const std::string& path) const override {
    fail(Fault::Input, "{} is named as a model's config. Choose the .safetensors file.", path);
  }
};

}  // namespace

const checkpoint::Files& host_files() {
  static const HostFiles files;
  return files;
}

}  // namespace sfumato::web
