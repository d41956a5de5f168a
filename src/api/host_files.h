#pragma once

#include "checkpoint/files.h"

namespace sfumato::api {

/// This machine's files.
class HostFiles final : public checkpoint::Files {
 public:
  Kind kind(const std::string& path) const override;
  std::shared_ptr<const ByteSource> open(const std::string& path) const override;
  std::vector<std::string> list(const std::string& folder) const override;
  formats::Settings read_yaml(const std::string& path) const override;
};

}  // namespace sfumato::api
