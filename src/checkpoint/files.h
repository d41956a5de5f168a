#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "formats/settings.h"

namespace sfumato::checkpoint {

/// The host's file system. Paths are UTF-8: one that the user gave, perhaps with "/name" added or its ending changed.
class Files {
 public:
  enum class Kind : uint8_t { Missing, File, Folder };

  virtual ~Files() = default;

  /// Follows links.
  virtual Kind kind(const std::string& path) const = 0;
  virtual std::shared_ptr<const ByteSource> open(const std::string& path) const = 0;
  /// The names in a folder, in any order. None if it cannot be read.
  virtual std::vector<std::string> list(const std::string& /*folder*/) const { return {}; }
  /// Fails, naming the file, if it is not YAML.
  virtual formats::Settings read_yaml(const std::string& path) const = 0;
};

}  // namespace sfumato::checkpoint
