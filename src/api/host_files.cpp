#include "api/host_files.h"

#include <yaml-cpp/yaml.h>

#include <filesystem>

#include "base/error.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

// Real sidecars are 2 KiB. Aliases let a small file stand for an endless tree, so its size alone is no bound.
constexpr uint64_t kMaxYamlBytes = uint64_t{256} << 10;
constexpr int kMaxYamlNodes = 20000;
constexpr size_t kMaxYamlPath = 500;

[[noreturn]] void fail_yaml(const std::string& file, std::string_view cause) {
  fail(Fault::Input, "{} is read as the model's config, but {}. Correct it or move it away.", file, cause);
}

class Flattener {
 public:
  explicit Flattener(const std::string& file) : file_(file) {}

  void add(const YAML::Node& node, const std::string& path) {
    if (++nodes_ > kMaxYamlNodes || path.size() > kMaxYamlPath) fail_yaml(file_, "it is far too large or deep for one");
    const std::string prefix = path.empty() ? "" : path + ".";
    if (node.IsScalar()) {
      settings[path] = node.Scalar();
    } else if (node.IsSequence()) {
      int index = 0;
      for (const auto& item : node) add(item, prefix + std::to_string(index++));
    } else if (node.IsMap()) {
      for (const auto& entry : node)
        add(entry.second, prefix + (entry.first.Scalar().empty() ? "?" : entry.first.Scalar()));
    }
  }

  formats::Settings settings;

 private:
  const std::string& file_;
  int nodes_ = 0;
};

}  // namespace

HostFiles::Kind HostFiles::kind(const std::string& path) const {
  std::error_code ignored;
  const std::filesystem::file_type type = std::filesystem::status(path, ignored).type();
  if (type == std::filesystem::file_type::not_found) return Kind::Missing;
  // Opening anything else says what is wrong with it.
  return type == std::filesystem::file_type::directory ? Kind::Folder : Kind::File;
}

std::shared_ptr<const ByteSource> HostFiles::open(const std::string& path) const { return os::open_file(path); }

std::vector<std::string> HostFiles::list(const std::string& folder) const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  return names;
}

formats::Settings HostFiles::read_yaml(const std::string& path) const {
  const auto file = open(path);
  if (file->size() > kMaxYamlBytes) fail_yaml(path, fmt::format("it is over {} KiB", kMaxYamlBytes >> 10));
  std::string text(file->size(), '\0');
  file->read(0, std::as_writable_bytes(std::span(text)));

  try {
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap() && !root.IsNull()) fail_yaml(path, "it is not a YAML mapping");
    Flattener flattener(path);
    flattener.add(root, "");
    return std::move(flattener.settings);
  } catch (const YAML::Exception& error) {
    fail_yaml(path, fmt::format("it is not valid YAML (line {}: {})", error.mark.line + 1, error.msg));
  }
}

}  // namespace sfumato::api
