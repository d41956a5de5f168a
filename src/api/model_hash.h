#pragma once

#include <atomic>
#include <filesystem>
#include <future>
#include <optional>
#include <string>

namespace sfumato::api {

/// AUTOMATIC1111's `Model hash` of a file. It takes seconds for a real model, so it is worked out in the background and
/// remembered in the cache for as long as the file is unchanged.
class ModelHash {
 public:
  explicit ModelHash(const std::filesystem::path& model);
  ~ModelHash() { abandoned_ = true; }

  /// Nothing for a folder, or if a large file's is not ready yet.
  std::optional<std::string> get() const;

 private:
  std::atomic<bool> abandoned_ = false;
  bool quick_ = false;
  std::shared_future<std::optional<std::string>> result_;
};

}  // namespace sfumato::api
