#pragma once

#include <map>
#include <memory>
#include <string>

#include "checkpoint/files.h"
#include "seeded_model.h"

namespace sfumato::seeded {

std::shared_ptr<const ByteSource> memory_file(std::string name, std::string bytes);

/// A file system in memory. A tensor is made only when it is read, so a full-size checkpoint costs just its header.
class SeededFiles final : public checkpoint::Files {
 public:
  void add(const std::string& path, TensorFile file);
  void add_text(const std::string& path, std::string text);
  void add_yaml(const std::string& path, formats::Settings settings);
  void add_folder(const std::string& path, std::string_view model);
  /// Sets one member of a JSON file, whether or not it has it.
  void set(const std::string& path, std::string_view key, std::string_view json);
  /// A file, or a folder with all that is in it.
  void remove(const std::string& path);

  Kind kind(const std::string& path) const override;
  std::shared_ptr<const ByteSource> open(const std::string& path) const override { return files_.at(path); }
  std::vector<std::string> list(const std::string& folder) const override;
  formats::Settings read_yaml(const std::string& path) const override { return yaml_.at(path); }

 private:
  std::map<std::string, std::shared_ptr<const ByteSource>> files_;
  std::map<std::string, formats::Settings> yaml_;
};

}  // namespace sfumato::seeded
