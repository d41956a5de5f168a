#include "memory_files.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace sfumato::seeded {
namespace {

/// Some bytes, then the tensors'.
class LazyFile final : public ByteSource {
 public:
  LazyFile(std::string name, std::string start, std::vector<formats::TensorToWrite> tensors = {})
      : name_(std::move(name)), start_(std::move(start)), tensors_(std::move(tensors)), offsets_{start_.size()} {
    for (const auto& tensor : tensors_) offsets_.push_back(offsets_.back() + formats::byte_count(tensor.info));
  }

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return offsets_.back(); }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const uint64_t end = offset + out.size();
    ensure(end <= size(), "a read goes past the end of {}", name_);
    uint64_t at = 0;
    const auto keep_overlap = [&](std::span<const std::byte> piece) {
      const uint64_t from = std::max(at, offset);
      const uint64_t to = std::min(at + piece.size(), end);
      if (from < to) std::ranges::copy(piece.subspan(from - at, to - from), &out[from - offset]);
      at += piece.size();
    };
    keep_overlap(std::as_bytes(std::span(start_)));
    for (size_t index = 0; index < tensors_.size(); ++index) {
      at = offsets_[index];
      if (at < end && offsets_[index + 1] > offset) tensors_[index].produce(keep_overlap);
    }
  }

 private:
  std::string name_;
  std::string start_;
  std::vector<formats::TensorToWrite> tensors_;
  std::vector<uint64_t> offsets_;
};

}  // namespace

std::shared_ptr<const ByteSource> memory_file(std::string name, std::string bytes) {
  return std::make_shared<LazyFile>(std::move(name), std::move(bytes));
}

void SeededFiles::add(const std::string& path, TensorFile file) {
  std::string header = formats::safetensors_header(file.tensors, file.metadata);
  files_[path] = std::make_shared<LazyFile>(path, std::move(header), std::move(file.tensors));
}

void SeededFiles::add_text(const std::string& path, std::string text) {
  files_[path] = memory_file(path, std::move(text));
}

void SeededFiles::add_yaml(const std::string& path, formats::Settings settings) {
  add_text(path, "");
  yaml_[path] = std::move(settings);
}

void SeededFiles::add_folder(const std::string& path, std::string_view model) {
  const std::string folder = path + "/";
  for (auto& [name, file] : folder_weights(model)) add(folder + name, std::move(file));
  for (auto& [name, text] : folder_configs(model)) add_text(folder + name, std::move(text));
}

void SeededFiles::set(const std::string& path, std::string_view key, std::string_view json) {
  std::string text(open(path)->size(), '\0');
  open(path)->read(0, std::as_writable_bytes(std::span(text)));
  const std::string member = fmt::format("\"{}\":", key);
  if (const size_t old = text.find(member); old != std::string::npos) text.insert(old + 1, "former_");
  add_text(path, text.insert(text.rfind('}'), fmt::format(", {} {}", member, json)));
}

void SeededFiles::remove(const std::string& path) {
  const auto is_inside = [&](const auto& file) { return file.first == path || file.first.starts_with(path + "/"); };
  ensure(std::erase_if(files_, is_inside) > 0, "there is no {}", path);
}

checkpoint::Files::Kind SeededFiles::kind(const std::string& path) const {
  if (files_.contains(path)) return Kind::File;
  const std::string folder = path.ends_with('/') ? path : path + "/";
  const auto next = files_.lower_bound(folder);
  return next != files_.end() && next->first.starts_with(folder) ? Kind::Folder : Kind::Missing;
}

std::vector<std::string> SeededFiles::list(const std::string& folder) const {
  std::set<std::string> names;
  const size_t start = folder.size() + 1;
  for (const auto& [path, file] : files_) {
    if (path.starts_with(folder + "/")) names.insert(path.substr(start, path.find('/', start) - start));
  }
  return {names.begin(), names.end()};
}

}  // namespace sfumato::seeded
